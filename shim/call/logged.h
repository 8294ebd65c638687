/* The way for a call that is logged or followed, and the end of any other that turns out to need it. */
#pragma once

#include "shim/track/open_call.h"

/* For a call that has been counted. */
uint64_t call_logged(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth);

/* Sees to a returned call whose record is packed, and closes it. The thread must be busy. */
void finish_call(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth, uint64_t unread,
                 uint64_t result);

ALWAYS_INLINE uint64_t call_real(const struct slot *slot, const uint64_t *frame) {
    return abi_invoke(slot->real, frame, slot->stack_words);
}

/* A version is no status. */
ALWAYS_INLINE int32_t status_of(const struct slot *slot, uint64_t result) {
    return slot->function_flags & API_VERSION ? 0 : (int32_t)result;
}

ALWAYS_INLINE bool is_timed(const struct slot *slot) {
    return !(slot->function_flags & API_INSTANT);
}

/* The state of a thread that has `depth` calls open and needs no care. */
ALWAYS_INLINE uint64_t idle_state(unsigned depth) {
    return __atomic_load_n(&process->generation, __ATOMIC_RELAXED) | (uint64_t)depth << STATE_DEPTH_SHIFT;
}

/* Whether the quicker ways may be taken. */
ALWAYS_INLINE bool is_ready(const struct thread *thread) {
    return LIKELY(thread && (thread->state & ~STATE_DEPTH) == idle_state(0));
}

/* Whether the thread's innermost call is still under way, and this one is a new call inside it. */
ALWAYS_INLINE bool can_nest(const struct thread *thread, const struct slot *slot, const uint64_t *frame) {
    const struct level *outer = &thread->levels[thread->depth - 1];
    return LIKELY(thread->depth < TRACE_MAX_DEPTH && outer->slot->function_id != slot->function_id &&
                  !was_unwound(thread, outer, frame));
}

/* Whether a call ended as nearly all do: with success, and with the thread as it left it. */
ALWAYS_INLINE bool went_smoothly(const struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result) {
    return LIKELY(!(uint32_t)result && thread == this_thread && thread->state == idle_state(depth + 1) &&
                  thread->levels[depth].frame == frame);
}
