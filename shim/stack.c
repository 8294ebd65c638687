#include "shim/stack.h"

#define STACK_FOR_UNWINDER (12 * KIB)
#define STACK_FOR_JULIA (512 * KIB)

uint64_t stack_describe(const struct thread *thread, struct note_writer *notes) {
    struct native_stack stack;
    if (!thread_has_stack(thread, STACK_FOR_UNWINDER))
        return 0;
    size_t start = notes->size;
    unwind_stack(&stack, MAX_NATIVE_FRAMES);
    python_describe_stack(notes);
    if (thread_has_stack(thread, STACK_FOR_JULIA))
        julia_describe_stack(&stack, notes);
    unwind_describe(&stack, notes);
    return hash_bytes(0, notes->bytes + start, notes->size - start);
}
