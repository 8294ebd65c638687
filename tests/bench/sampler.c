// Finds where threads spend their time, on machines without perf: a timer interrupts each, and the handler notes the
// address. Time in the kernel counts for the instruction that entered it.
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <ucontext.h>

enum { MOST_SAMPLES = 1 << 20, MOST_TIMERS = 16 };

static uint64_t samples[MOST_SAMPLES];
static long sample_count;
static timer_t timers[MOST_TIMERS];
static int timer_count;

static void on_tick(int signal, siginfo_t *information, void *context) {
    (void)signal, (void)information;
    const mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    long index = __atomic_fetch_add(&sample_count, 1, __ATOMIC_RELAXED);
#if defined(__x86_64__)
    samples[index % MOST_SAMPLES] = machine->gregs[REG_RIP];
#else
    samples[index % MOST_SAMPLES] = machine->pc;
#endif
}

// Returns 0, or -1 if the thread cannot be sampled.
int sampler_watch(int thread, long period_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = thread};
    struct itimerspec period = {.it_interval.tv_nsec = period_ns, .it_value.tv_nsec = period_ns};
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    if (timer_count == MOST_TIMERS || timer_create(CLOCK_MONOTONIC, &event, &timers[timer_count]) != 0)
        return -1;
    return timer_settime(timers[timer_count++], 0, &period, NULL);
}

// Stops sampling. Returns how many addresses `*addresses` holds.
long sampler_stop(uint64_t **addresses) {
    while (timer_count)
        timer_delete(timers[--timer_count]);
    long taken = __atomic_exchange_n(&sample_count, 0, __ATOMIC_RELAXED);
    *addresses = samples;
    return taken < MOST_SAMPLES ? taken : MOST_SAMPLES;
}
