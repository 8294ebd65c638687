/* Quiet calls are counted, and logged only if they fail. They read no clock. */
#include "shim/arguments.h"
#include "shim/entry.h"
#include "shim/offsets.h"

/* For a call that has been resumed. */
OUT_OF_LINE static uint64_t finish_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                         unsigned depth, uint64_t result) {
    if (!status_is_failure(slot->function, (int32_t)result) && (depth || !thread->attention)) {
        set_depth(thread, depth);
        return result;
    }
    set_busy(thread, true);
    arguments_pack(open_record(thread, depth), slot, frame, thread, depth);
    if (!thread->levels[depth].start)
        thread->levels[depth].start = take_start(thread, depth);
    finish_call(thread, slot, frame, depth, slot->function->pointees, result);
    set_busy(thread, false);
    return result;
}

uint64_t call_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth) {
    struct record *record = open_record(thread, depth);
    describe_level(thread, slot, frame, depth, 0);
    arguments_pack(record, slot, frame, thread, depth);
    set_depth(thread, depth + 1);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly(thread, frame, depth, result))
        return resume(thread, frame, depth) ? finish_quiet(thread, slot, frame, depth, result) : result;
    set_depth(thread, depth);
    return result;
}

#if defined(__x86_64__)
/* ---- Quick entries. Those for the job's own calls are in thunks.S, and jump here for a call inside another ---- */

enum { MOST_QUIET_WORDS = 12 };

/* The level comes first: a signal handler's call that overwrites the words before set_state() has then overwritten
 * the level too, which resume() notices. */
ALWAYS_INLINE void open_with_words(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                   unsigned depth, const word *words, size_t count) {
    uint64_t state = thread->state;
    struct record *record = open_record(thread, depth);
    thread->counts[slot->function_id]++;
    describe_level(thread, slot, frame, depth, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    record_begin(record, slot, depth, RECORD_WORDS);
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++) /* volatile: vector stores would cost more */
        ((volatile word *)(record + 1))[i] = words[i];
    set_state(thread, state + STATE_ONE_DEEPER, depth + 1);
}

/* thunks.S calls this too. */
uint64_t finish_with_words(struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result);
COLD uint64_t finish_with_words(struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    const struct slot *slot = thread->levels[depth].slot;
    const word *words = (const word *)(open_record(thread, depth) + 1);
    uint64_t arguments[ABI_FIRST_STACK + MOST_QUIET_WORDS - ABI_INT_WORDS] = {0};
    for (unsigned i = 0; i < slot->function->param_count; i++)
        arguments[slot->function->params[i].word] = words[i];
    return finish_quiet(thread, slot, arguments, depth, result);
}

ALWAYS_INLINE uint64_t close_with_words(struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result) {
    if (!went_smoothly(thread, frame, depth, result))
        return finish_with_words(thread, frame, depth, result);
    set_state(thread, thread->state - STATE_ONE_DEEPER, depth);
    return result;
}

#define NESTED_ENTRY(count)                                                                                            \
    ENTRY(quiet_nested_##count, count);                                                                                \
    HOT ENTRY(quiet_nested_##count, count) {                                                                           \
        BEGIN_ENTRY(count);                                                                                            \
        if (!is_ready(thread) || UNLIKELY(!thread->depth) || !can_nest(thread, slot, frame))                           \
            return PASS_ON(count);                                                                                     \
        unsigned depth = thread->depth;                                                                                \
        open_with_words(thread, slot, frame, depth, words, count);                                                     \
        return close_with_words(thread, frame, depth, CALL_REAL(count));                                               \
    }
NESTED_ENTRY(4)
NESTED_ENTRY(6)

#pragma GCC visibility push(hidden)
void enter_quiet_4(void), enter_quiet_6(void), enter_quiet_7(void), enter_quiet_8(void), enter_quiet_9(void),
    enter_quiet_10(void), enter_quiet_11(void), enter_quiet_12(void);
#pragma GCC visibility pop

entry_point quiet_entry(unsigned param_count) {
    static const entry_point from_six[] = {enter_quiet_6,  enter_quiet_7,  enter_quiet_8, enter_quiet_9,
                                           enter_quiet_10, enter_quiet_11, enter_quiet_12};
    if (param_count > MOST_QUIET_WORDS)
        return NULL;
    return param_count <= 4 ? enter_quiet_4 : from_six[max_u64(param_count, ABI_INT_WORDS) - ABI_INT_WORDS];
}
#endif
