/* A lock that cannot hang the job: a waiter gives up after about two seconds, and its caller counts a loss. */
#pragma once

#include "common/base/util.h"

struct lock {
    uint8_t held;
    uint8_t abandoned; /* a waiter gave up, so later ones do not wait until it has been had again */
};

bool lock_wait(struct lock *lock);

static inline bool lock_try(struct lock *lock) {
    return !__atomic_exchange_n(&lock->held, 1, __ATOMIC_ACQUIRE);
}

__attribute__((warn_unused_result)) static inline bool lock_take(struct lock *lock) {
    return LIKELY(lock_try(lock)) || lock_wait(lock);
}

static inline void lock_release(struct lock *lock) {
    __atomic_store_n(&lock->held, 0, __ATOMIC_RELEASE);
}
