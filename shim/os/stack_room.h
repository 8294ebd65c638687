/* How much of a thread's stack is left. Some of the shim's questions need more than a job's small stacks have. */
#pragma once

#include "shim/os/peek.h"

/* cuDNN puts 64 KiB on the stack even to say its version. */
#define STACK_FOR_LIBRARY_CALL (96 * KIB)

/* Both are 0 where they are not known. */
struct stack_bounds {
    uintptr_t bottom, top;
};

struct stack_bounds stack_of_this_thread(void);

static inline bool stack_holds(const struct stack_bounds *stack, const void *address) {
    return (uintptr_t)address - stack->bottom < stack->top - stack->bottom;
}

/* Whether `bytes` are left. A coroutine's bounds are unknown, but it usually lies above a guard page. */
static inline bool stack_has_room(const struct stack_bounds *stack, size_t bytes) {
    const void *here = __builtin_frame_address(0);
    if (stack_holds(stack, here))
        return (uintptr_t)here - stack->bottom > bytes;
    return is_readable_below((uintptr_t)here, bytes);
}
