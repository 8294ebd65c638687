/* The definitions of libc's functions that come after the shim's own. */
#pragma once

#include <stdint.h>

enum next_function {
    NEXT_DLOPEN,
    NEXT_DLERROR,
    NEXT_EXIT,
    NEXT_WAIT,
    NEXT_WAITPID,
    NEXT_WAIT3,
    NEXT_WAIT4,
    NEXT_WAITID,
    NEXT_PTHREAD_EXIT,
    NEXT_KILL,
    NEXT_KILLPG,
    NEXT_SIGACTION,
    NEXT_SIGNAL,
    NEXT_SYSV_SIGNAL,
    NEXT_FUNCTIONS,
};

/* Looks them all up, as dlsym(RTLD_NEXT) would without changing what dlerror() says. That takes a lock of the loader's,
 * so it is done at start-up: the functions may first be called in a signal handler or a forked child. */
void next_look_up(void);

uintptr_t next_address(enum next_function function);

#define NEXT(function, name) ((__typeof__(&(name)))next_address(function))
