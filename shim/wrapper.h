/* The wrapper behind every slot: one general path, and quicker ones for what jobs call most. wrapper.c has those that
 * log a call, and quiet.c those that only count it. */
#pragma once

#include "shim/open_call.h"

/* Where thunks.S enters. */
uint64_t wrap_call(struct slot *slot, const uint64_t *frame);
/* The same without the quick paths, for a thread in any state. */
uint64_t wrap_any_call(struct slot *slot, const uint64_t *frame);

/* For a call that has been counted. */
uint64_t call_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth);
/* Sees to a returned call whose record is packed, and closes it. The thread must be busy. */
void finish_call(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth, uint64_t unread,
                 uint64_t result);

ALWAYS_INLINE uint64_t call_real(const struct slot *slot, const uint64_t *frame) {
    return abi_invoke(slot->real, frame, slot->stack_words);
}

ALWAYS_INLINE unsigned flags_for(const struct api_function *function) {
    return function->flags & API_INSTANT ? 0 : RECORD_TIMED;
}

/* Whether the quick paths may be taken. */
ALWAYS_INLINE bool is_ready(const struct thread *thread) {
    return LIKELY(thread && !thread->busy && !thread->shares_lane && is_current(thread));
}

/* Whether the thread's innermost call is still under way, and this one is a new call inside it. */
ALWAYS_INLINE bool can_nest(const struct thread *thread, const struct slot *slot, const uint64_t *frame) {
    const struct level *outer = &thread->levels[thread->depth - 1];
    return LIKELY(thread->depth < TRACE_MAX_DEPTH && outer->slot->function_id != slot->function_id &&
                  !was_unwound(thread, outer, frame));
}

/* Whether a call ended as nearly all do: with success, and with the thread as it left it. */
ALWAYS_INLINE bool went_smoothly(const struct thread *thread, unsigned depth, uint64_t result) {
    return LIKELY(!(uint32_t)result && !thread->attention && thread->depth == depth + 1 && thread == this_thread &&
                  is_current(thread));
}
