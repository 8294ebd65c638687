/* Quick entries, on x86-64. A thunk jumps to one with the arguments where the caller put them, and the slot in xmm4.
 *
 * A framework pushes our code and data out of the near caches between two calls, so a call costs by the cache lines
 * that it touches and the branches that it takes. Each entry is therefore straight code for functions with one
 * number of words, and saves no frame. At anything unusual it passes the call on to enter_wrapper. */
#pragma once

#include "shim/call/entries.h"
#include "shim/call/logged.h"

enum { MOST_COUNTED_WORDS = 12 };

/* enter_wrapper for a call that a quick entry passes on, with the frame's proper place in xmm5. */
__attribute__((visibility("hidden"))) void enter_passed_on(void);

typedef uint64_t word;

#define WORDS_4(EACH) EACH(0), EACH(1), EACH(2), EACH(3)
#define WORDS_6(EACH) WORDS_4(EACH), EACH(4), EACH(5)
#define WORDS_7(EACH) WORDS_6(EACH), EACH(6)
#define WORDS_8(EACH) WORDS_7(EACH), EACH(7)
#define WORDS_11(EACH) WORDS_8(EACH), EACH(8), EACH(9), EACH(10)
#define WORDS_16(EACH) WORDS_11(EACH), EACH(11), EACH(12), EACH(13), EACH(14), EACH(15)
#define WORDS_19(EACH) WORDS_16(EACH), EACH(16), EACH(17), EACH(18)
#define DECLARED(index) word word_##index
#define NAMED(index) word_##index

_Static_assert(ABI_FLOAT_WORDS == 4, "the slot comes after the floating-point arguments");

#define ENTRY(name, count)                                                                                             \
    word name(WORDS_##count(DECLARED), double xmm0, double xmm1, double xmm2, double xmm3, double slot_bits)

/* `frame` is where enter_wrapper would have put it. Only the return address is there, but that and the place are what
 * show later whether the call was unwound. The room makes the frames of inner calls lie wholly below it. */
#define BEGIN_ENTRY(count)                                                                                             \
    struct thread *thread = this_thread;                                                                               \
    const struct slot *slot = pointer_from_bits(slot_bits);                                                            \
    const word words[] = {WORDS_##count(NAMED)};                                                                       \
    const uint64_t *frame = (const uint64_t *)__builtin_dwarf_cfa() - ABI_FIRST_STACK;                                 \
    uint64_t room[ABI_FIRST_STACK];                                                                                    \
    __asm__ volatile("" : "=m"(room))

#define CALL_REAL(count) ((word(*)(WORDS_##count(DECLARED)))slot->real)(WORDS_##count(NAMED))
#define PASS_ON(count)                                                                                                 \
    ((word(*)(WORDS_##count(DECLARED), double, double, double, double, double, double))passed_on())(                   \
        WORDS_##count(NAMED), xmm0, xmm1, xmm2, xmm3, slot_bits, bits_from_pointer(frame))

/* Keeps the compiler from objecting to a call through another type. */
ALWAYS_INLINE entry_point passed_on(void) {
    return enter_passed_on;
}

ALWAYS_INLINE const void *pointer_from_bits(double bits) {
    const void *pointer;
    memcpy(&pointer, &bits, sizeof bits);
    return pointer;
}

ALWAYS_INLINE double bits_from_pointer(const void *pointer) {
    double bits;
    memcpy(&bits, &pointer, sizeof bits);
    return bits;
}

/* A whole store, because the next load of `state` would wait for a partial one. */
ALWAYS_INLINE void set_whole_state(struct thread *thread, uint64_t state) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->state = state;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* set_depth() and set_busy() in one. */
ALWAYS_INLINE void set_state(struct thread *thread, uint64_t state, unsigned depth) {
    struct thread_slot *open = thread->open;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    open->depth = depth;
    set_whole_state(thread, state);
}
