/* A stack for signal handlers. Without one, the kernel ends a thread whose stack has overflowed and runs no handler. */
#pragma once

#include <signal.h>

/* Gives the calling thread one, if it is the main thread and has none. One that the job sets later replaces it. */
void alternate_stack_provide(void);

/* Turns what sigaltstack() says of that stack into what it says of a thread that has none. */
void alternate_stack_hide(stack_t *stack);
