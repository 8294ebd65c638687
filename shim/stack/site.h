/* Sites: stacks that are cheap enough to take at every launch. A stack is known by a key that is quick to work out, and
 * becomes text once, when that key is first seen, since its code may be gone later. Most callers want thread_site(). */
#pragma once

#include "shim/os/stack_room.h"
#include "shim/stack/python_key.h"

bool sites_start(void);

/* Tells apart the calling thread's Python stacks, or else the threads. */
static inline uint64_t site_key(uint32_t tid) {
    return python_stack_key() ?: hash_word(1, tid);
}

/* The id of the calling thread's stack, whose key is given; 0 if it cannot be kept. `room` has TRACE_MAX_NOTES bytes.
 */
uint32_t site_of(uint64_t key, const struct stack_bounds *bounds, uint8_t *room);

/* The same for its Julia or native stack, which takes microseconds each time. */
uint32_t site_of_native_stack(const struct stack_bounds *bounds, uint8_t *room);
