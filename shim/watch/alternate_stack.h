/* A stack for signal handlers. Without one, the kernel ends a thread whose stack has overflowed and runs no handler. */
#pragma once

/* Gives the calling thread one, if it is the main thread and has none. The job's sigaltstack() does not show it, and
 * may replace it. */
void alternate_stack_provide(void);
