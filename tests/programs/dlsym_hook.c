// Replaces dlsym, as GPU-sharing and overlay libraries do, and passes every look-up on.
#include <dlfcn.h>
#include <stddef.h>

void *dlsym(void *restrict handle, const char *restrict name) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    static void *(*next)(void *, const char *);
    for (size_t i = 0; !next && i < sizeof versions / sizeof *versions; i++)
        next = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return next ? next(handle, name) : NULL;
}
