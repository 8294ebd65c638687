#include "shim/os/lock.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Patience is counted in attempts, not by a clock, so that stopping the whole process uses none of it. */
enum { SPINS = 200, YIELDS = SPINS + 20, ATTEMPTS = YIELDS + 8000, NAP_NS = 200 * 1000 };

static void pause_after(unsigned attempt) {
    if (attempt >= YIELDS)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL); /* libc's is a cancellation point */
    else if (attempt >= SPINS)
        sched_yield();
}

bool lock_wait(struct lock *lock) {
    int saved_errno = errno;
    unsigned attempts = __atomic_load_n(&lock->abandoned, __ATOMIC_RELAXED) ? SPINS : ATTEMPTS;
    bool taken = false;
    for (unsigned attempt = 0; attempt < attempts && !taken; attempt++) {
        pause_after(attempt);
        taken = !__atomic_load_n(&lock->held, __ATOMIC_RELAXED) && lock_try(lock);
    }
    __atomic_store_n(&lock->abandoned, !taken, __ATOMIC_RELAXED);
    errno = saved_errno;
    return taken;
}
