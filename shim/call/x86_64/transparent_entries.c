/* Quick entries that do what call_transparent() would. A kernel's launch takes eight words, and most calls six or
 * fewer. */
#include "shim/call/transparent.h"
#include "shim/call/x86_64/entry.h"

COLD static void finish_with(struct thread *thread, const struct slot *slot, const word *words, size_t count,
                             int32_t status) {
    uint64_t frame[ABI_FIRST_STACK + 2] = {0};
    memcpy(frame + ABI_FIRST_INT, words, ABI_INT_WORDS * sizeof *words);
    memcpy(frame + ABI_FIRST_STACK, words + ABI_INT_WORDS, (count - ABI_INT_WORDS) * sizeof *words);
    finish_transparent(thread, slot, frame, 0, status);
}

#define TRANSPARENT_ENTRY(count)                                                                                       \
    HOT static ENTRY(transparent_##count, count) {                                                                     \
        BEGIN_ENTRY(count);                                                                                            \
        if (UNLIKELY(!thread || thread->state != idle_state(0)))                                                       \
            return PASS_ON(count);                                                                                     \
        thread->counts[slot->function_id]++;                                                                           \
        thread->runtime_calls++;                                                                                       \
        word result = CALL_REAL(count);                                                                                \
        if (UNLIKELY((int32_t)result))                                                                                 \
            finish_with(thread, slot, words, count, (int32_t)result);                                                  \
        return result;                                                                                                 \
    }
TRANSPARENT_ENTRY(6)
TRANSPARENT_ENTRY(8)

entry_point transparent_entry(unsigned stack_words) {
    return stack_words == 0 ? (entry_point)transparent_6 : stack_words == 2 ? (entry_point)transparent_8 : NULL;
}
