#include "shim/attach/next.h"

#include "shim/os/elf.h"

static const char *const names[NEXT_FUNCTIONS] = {
    [NEXT_DLOPEN] = "dlopen",
    [NEXT_DLERROR] = "dlerror",
    [NEXT_EXIT] = "_exit",
    [NEXT_WAIT] = "wait",
    [NEXT_WAITPID] = "waitpid",
    [NEXT_WAIT3] = "wait3",
    [NEXT_WAIT4] = "wait4",
    [NEXT_WAITID] = "waitid",
    [NEXT_PTHREAD_EXIT] = "pthread_exit",
    [NEXT_KILL] = "kill",
    [NEXT_KILLPG] = "killpg",
    [NEXT_SIGACTION] = "sigaction",
    [NEXT_SIGNAL] = "signal",
    [NEXT_SYSV_SIGNAL] = "__sysv_signal",
};

static uintptr_t addresses[NEXT_FUNCTIONS];

struct lookup {
    uintptr_t before_shim[NEXT_FUNCTIONS], after_shim[NEXT_FUNCTIONS];
    bool has_passed_shim;
};

static int look_in(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct lookup *lookup = context;
    struct elf_object object = elf_object_of(info);
    if (elf_contains(&object, (uintptr_t)look_in)) {
        lookup->has_passed_shim = true;
        return false;
    }
    bool has_all = true;
    for (unsigned i = 0; i < NEXT_FUNCTIONS; i++) {
        if (!lookup->has_passed_shim)
            lookup->before_shim[i] = elf_address(&object, names[i]) ?: lookup->before_shim[i];
        else if (!lookup->after_shim[i])
            lookup->after_shim[i] = elf_address(&object, names[i]);
        has_all &= lookup->after_shim[i] != 0;
    }
    return has_all;
}

/* A shim that was itself opened with dlopen() comes after libc. */
void next_look_up(void) {
    struct lookup lookup = {0};
    dl_iterate_phdr(look_in, &lookup);
    for (unsigned i = 0; i < NEXT_FUNCTIONS; i++)
        __atomic_store_n(&addresses[i], lookup.after_shim[i] ?: lookup.before_shim[i], __ATOMIC_RELAXED);
}

uintptr_t next_address(enum next_function function) {
    if (!__atomic_load_n(&addresses[function], __ATOMIC_RELAXED))
        next_look_up();
    return __atomic_load_n(&addresses[function], __ATOMIC_RELAXED);
}
