#include "shim/os/stack_room.h"

#include <pthread.h>

struct stack_bounds stack_of_this_thread(void) {
    struct stack_bounds stack = {0};
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return stack;
    if (pthread_attr_getstack(&attributes, &bottom, &size) == 0)
        stack = (struct stack_bounds){(uintptr_t)bottom, (uintptr_t)bottom + size};
    pthread_attr_destroy(&attributes);
    return stack;
}
