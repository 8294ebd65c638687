/* The trace's clock. A tick is about 400 ns: finer ones would only add noise for the compressor. */
#pragma once

#include "common/util.h"

#pragma GCC visibility push(hidden)
extern struct trace_clock {
    bool uses_counter; /* the processor's own, which is cheaper to read than the kernel's clock */
    uint64_t origin, next_calibration;
} trace_clock;
#pragma GCC visibility pop

enum { COUNTER_SHIFT = 10, NANOSECOND_SHIFT = 9 };

uint64_t monotonic_ns(void);

/* Starts counting, and returns the time since the Unix epoch in nanoseconds. */
uint64_t clock_start(void);

/* Stores in the trace how long its ticks have been so far. */
void clock_calibrate(void);

/* Never zero. */
static inline uint64_t clock_ticks(void) {
#if defined(__x86_64__)
    if (LIKELY(trace_clock.uses_counter)) {
        int64_t elapsed = (int64_t)(__builtin_ia32_rdtsc() - trace_clock.origin);
        return 1 + ((uint64_t)(elapsed > 0 ? elapsed : 0) >> COUNTER_SHIFT); /* another core's may lag a little */
    }
#endif
    return 1 + ((monotonic_ns() - trace_clock.origin) >> NANOSECOND_SHIFT);
}
