#include "shim/stack/stack.h"

#include "shim/os/loader_lock.h"

#define STACK_FOR_UNWINDER (12 * KIB)

uint64_t stack_describe(const struct stack_bounds *bounds, struct note_writer *notes) {
    struct native_stack stack;
    if (!stack_has_room(bounds, STACK_FOR_UNWINDER)) {
        note_left_out(notes);
        return 0;
    }
    size_t start = notes->size;
    bool loader_held = loader_lock_take(); /* so that a runtime that was loaded late is ready, and stays */
    unwind_stack(&stack, MAX_NATIVE_FRAMES);
    python_describe_stack(notes);
    if (loader_held) {
        julia_describe_stack(bounds, &stack, notes);
        loader_lock_release();
    }
    if (!stack.count)
        note_left_out(notes);
    unwind_describe(&stack, notes);
    return hash_bytes(0, notes->bytes + start, notes->size - start);
}
