/* Quiet calls are counted, and logged only if they fail. They read no clock. */
#include "shim/arguments.h"
#include "shim/wrapper.h"

OUT_OF_LINE static uint64_t finish_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                         unsigned depth, uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    if (!status_is_failure(slot->function, (int32_t)result) && (depth || !thread->attention)) {
        set_depth(thread, depth);
        return result;
    }
    set_busy(thread, true);
    arguments_pack(open_record(thread, depth), slot, frame, thread, depth, flags_for(slot->function));
    if (!thread->levels[depth].start)
        thread->levels[depth].start = take_start(thread, depth);
    finish_call(thread, slot, frame, depth, slot->function->pointees, result);
    set_busy(thread, false);
    return result;
}

uint64_t call_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth) {
    struct record *record = open_record(thread, depth);
    describe_level(thread, slot, frame, depth, 0);
    arguments_pack(record, slot, frame, thread, depth, 0);
    set_depth(thread, depth + 1);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly(thread, depth, result))
        return finish_quiet(thread, slot, frame, depth, result);
    set_depth(thread, depth);
    return result;
}

#if defined(__x86_64__)
/* ---- The quick path, for four calls in five of a training step ----
 *
 * The thunk jumps here with the arguments where the caller put them: six in registers, and up to six on
 * the stack. No frame is saved unless something goes wrong. */

typedef uint64_t word;

ALWAYS_INLINE struct slot *slot_from_bits(double bits) {
    struct slot *slot;
    memcpy(&slot, &bits, sizeof bits);
    return slot;
}

ALWAYS_INLINE void put_words_in_frame(uint64_t *frame, const word *words, size_t count) {
    memcpy(frame + ABI_FIRST_INT, words, ABI_INT_WORDS * sizeof *words);
    memcpy(frame + ABI_FIRST_STACK, words + ABI_INT_WORDS, (count - ABI_INT_WORDS) * sizeof *words);
}

/* The level comes first: a signal handler's call that overwrites the words before set_depth() has then overwritten
 * the level too, which resume() notices. */
ALWAYS_INLINE void open_with_words(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                   unsigned depth, const word *words, size_t count) {
    struct record *record = open_record(thread, depth);
    thread->counts[slot->function_id]++;
    describe_level(thread, slot, frame, depth, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    record_begin(record, slot, depth, RECORD_WORDS);
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++) /* volatile: vector stores would cost more */
        ((volatile word *)(record + 1))[i] = words[i];
    set_depth(thread, depth + 1);
}

OUT_OF_LINE static uint64_t finish_with_words(struct thread *thread, uint64_t *frame, unsigned depth, uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    const struct slot *slot = thread->levels[depth].slot;
    put_words_in_frame(frame, (const word *)(open_record(thread, depth) + 1), ABI_INT_WORDS + slot->stack_words);
    return finish_quiet(thread, slot, frame, depth, result);
}

#define LIST(...) __VA_ARGS__

/* The body of a function with the parameters `declared`, which are `named`. */
#define CALL_WITH_WORDS(depth, declared, named)                                                                        \
    open_with_words(thread, slot, frame, depth, words, COUNT_OF(words));                                               \
    uint64_t result = ((word(*)(LIST declared))slot->real)(LIST named);                                                \
    if (!went_smoothly(thread, depth, result))                                                                         \
        return finish_with_words(thread, frame, depth, result);                                                        \
    set_depth(thread, depth);                                                                                          \
    return result

#define BEGIN_WITH_WORDS(named)                                                                                        \
    struct thread *thread = this_thread;                                                                               \
    struct slot *slot = slot_from_bits(slot_bits);                                                                     \
    const word words[] = {LIST named};                                                                                 \
    uint64_t frame[ABI_FIRST_STACK + COUNT_OF(words) - ABI_INT_WORDS];                                                 \
    frame[ABI_RETURN_ADDRESS] = (uintptr_t)__builtin_return_address(0)

/* The job's own calls get a function to themselves, in which the depth is a constant. */
#define QUIET_ENTRY(name, declared, named)                                                                             \
    HOT OUT_OF_LINE static uint64_t name##_nested(LIST declared, double slot_bits) {                                   \
        BEGIN_WITH_WORDS(named);                                                                                       \
        if (!is_ready(thread) || !thread->depth || !can_nest(thread, slot, frame)) {                                   \
            put_words_in_frame(frame, (const word[]){LIST named}, COUNT_OF(words));                                    \
            return wrap_any_call(slot, frame);                                                                         \
        }                                                                                                              \
        unsigned depth = thread->depth;                                                                                \
        CALL_WITH_WORDS(depth, declared, named);                                                                       \
    }                                                                                                                  \
    uint64_t name(LIST declared, double slot_bits);                                                                    \
    HOT uint64_t name(LIST declared, double slot_bits) {                                                               \
        if (!is_ready(this_thread) || UNLIKELY(this_thread->depth))                                                    \
            return name##_nested(LIST named, slot_bits);                                                               \
        BEGIN_WITH_WORDS(named);                                                                                       \
        CALL_WITH_WORDS(0, declared, named);                                                                           \
    }

#define SIX word a, word b, word c, word d, word e, word f
QUIET_ENTRY(wrap_quiet_0, (SIX), (a, b, c, d, e, f))
QUIET_ENTRY(wrap_quiet_1, (SIX, word g), (a, b, c, d, e, f, g))
QUIET_ENTRY(wrap_quiet_2, (SIX, word g, word h), (a, b, c, d, e, f, g, h))
QUIET_ENTRY(wrap_quiet_3, (SIX, word g, word h, word i), (a, b, c, d, e, f, g, h, i))
QUIET_ENTRY(wrap_quiet_4, (SIX, word g, word h, word i, word j), (a, b, c, d, e, f, g, h, i, j))
QUIET_ENTRY(wrap_quiet_5, (SIX, word g, word h, word i, word j, word k), (a, b, c, d, e, f, g, h, i, j, k))
QUIET_ENTRY(wrap_quiet_6, (SIX, word g, word h, word i, word j, word k, word l), (a, b, c, d, e, f, g, h, i, j, k, l))
#endif
