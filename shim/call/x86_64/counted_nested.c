/* Where counted.S goes for a call inside another, and for one that did not simply succeed. */
#include "shim/call/counted.h"
#include "shim/call/x86_64/entry.h"
#include "shim/call/x86_64/offsets.h"
#include "shim/track/arguments.h"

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

/* counted.S calls this too. */
uint64_t finish_with_words(struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result);
COLD uint64_t finish_with_words(struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    const struct slot *slot = thread->levels[depth].slot;
    const word *words = (const word *)(open_record(thread, depth) + 1);
    uint64_t arguments[ABI_FIRST_STACK + MOST_COUNTED_WORDS - ABI_INT_WORDS] = {0};
    for (unsigned i = 0; i < slot->function->param_count; i++)
        arguments[slot->function->params[i].word] = words[i];
    return finish_counted(thread, slot, arguments, depth, result);
}

ALWAYS_INLINE uint64_t close_with_words(struct thread *thread, const uint64_t *frame, unsigned depth, uint64_t result) {
    if (!went_smoothly(thread, frame, depth, result))
        return finish_with_words(thread, frame, depth, result);
    set_state(thread, thread->state - STATE_ONE_DEEPER, depth);
    return result;
}

#define NESTED_ENTRY(count)                                                                                            \
    ENTRY(counted_nested_##count, count);                                                                              \
    HOT ENTRY(counted_nested_##count, count) {                                                                         \
        BEGIN_ENTRY(count);                                                                                            \
        if (!is_ready(thread) || UNLIKELY(!thread->depth) || !can_nest(thread, slot, frame))                           \
            return PASS_ON(count);                                                                                     \
        unsigned depth = thread->depth;                                                                                \
        open_with_words(thread, slot, frame, depth, words, count);                                                     \
        return close_with_words(thread, frame, depth, CALL_REAL(count));                                               \
    }
NESTED_ENTRY(4)
NESTED_ENTRY(6)
