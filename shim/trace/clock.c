#include "shim/trace/clock.h"

#include "shim/os/process.h"
#include "shim/trace/mapping.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

HOT_DATA struct trace_clock trace_clock;
static uint64_t origin_ns;

uint64_t clock_start(void) {
    trace_clock = (struct trace_clock){.origin = monotonic_ns()};
#if defined(__x86_64__)
    enum { POWER_LEAF = 0x7, INVARIANT_COUNTER = 1 << 8 };
    unsigned unused, features = 0;
    if (__get_cpuid(0x80000000U + POWER_LEAF, &unused, &unused, &unused, &features) && (features & INVARIANT_COUNTER))
        trace_clock = (struct trace_clock){.uses_counter = true, .origin = __builtin_ia32_rdtsc()};
#endif
    origin_ns = trace_clock.uses_counter ? monotonic_ns() : trace_clock.origin;
    return wall_clock_ns();
}

void clock_calibrate(void) {
    if (!lock_try(&process->clock_lock))
        return;
    /* The spare sample is filled first, so a kill never leaves half of one in use. */
    uint32_t spare = !trace->current_clock;
    uint64_t ticks = clock_ticks();
    trace->clock[spare] = (struct clock_sample){ticks, monotonic_ns() - origin_ns};
    __atomic_store_n(&trace->current_clock, spare, __ATOMIC_RELEASE);
    uint64_t next = ticks + min_u64(ticks, TICKS_IN_A_SECOND); /* a sample also shows when a job was last at work */
    __atomic_store_n(&trace_clock.next_calibration, next, __ATOMIC_RELAXED);
    __atomic_store_n(&trace_clock.counter_good_until, trace_clock.uses_counter ? next : 0, __ATOMIC_RELAXED);
    lock_release(&process->clock_lock);
}
