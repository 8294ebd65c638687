#include "shim/watch/alternate_stack.h"

#include "shim/os/system.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The job's own handlers that ask for an alternate stack run on it too, and would have had the main thread's. */
#define STACK_SIZE (8 * MIB)
#define GUARD_SIZE (64 * KIB)

static void *provided;

void alternate_stack_provide(void) {
    stack_t now;
    if (current_tid() != getpid() || syscall(SYS_sigaltstack, NULL, &now) != 0 || !(now.ss_flags & SS_DISABLE))
        return;
    uint8_t *memory = map_private(GUARD_SIZE + STACK_SIZE);
    if (!memory)
        return;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    __atomic_store_n(&provided, memory + GUARD_SIZE, __ATOMIC_RELAXED);
    syscall(SYS_sigaltstack, &(stack_t){.ss_sp = memory + GUARD_SIZE, .ss_size = STACK_SIZE}, NULL);
}

/* A sanitizer calls this while it starts, when none of the functions that it intercepts work yet. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int sigaltstack(const stack_t *stack, stack_t *before) {
    int result = (int)syscall(SYS_sigaltstack, stack, before);
    if (result == 0 && before && before->ss_sp && before->ss_sp == __atomic_load_n(&provided, __ATOMIC_RELAXED))
        *before = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}
