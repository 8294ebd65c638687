// A preloaded library that hooks each object's start as the shim does, and passes the call on to the next hook.
#include <dlfcn.h>

static void pass_on(void) {
    void (*next)(void) = (void (*)(void))dlsym(RTLD_NEXT, "__gmon_start__");
    if (next)
        next();
}

void __gmon_start__(void) __attribute__((alias("pass_on"))); // NOLINT(*-reserved-identifier,cert-dcl*)
