// Preloaded ahead of the shim, this times its __gmon_start__, where all the work of attaching is done. At exit it
// prints the seconds, the kernel's part included.
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static double seconds;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// The shim takes the place of a hook that is loaded ahead of it, and calls that in turn. So this takes its place back.
static void time_the_shim(void) {
    static void (*attach)(void);
    static ElfW(Sym) * symbol, original;
    static int depth;
    if (!attach) {
        attach = (void (*)(void))dlsym(RTLD_NEXT, "__gmon_start__");
        if (!attach || !dladdr1((void *)time_the_shim, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT))
            abort();
        original = *symbol;
    }
    if (depth++ == 0) {
        double began = now();
        attach();
        seconds += now() - began;
    }
    if (--depth == 0 && symbol->st_value != original.st_value) {
        mprotect((void *)((uintptr_t)symbol & -(uintptr_t)getpagesize()), 1, PROT_READ | PROT_WRITE | PROT_EXEC);
        symbol->st_value = original.st_value;
    }
}

void __gmon_start__(void) __attribute__((alias("time_the_shim"))); // NOLINT(*-reserved-identifier,cert-dcl*)

__attribute__((destructor)) static void report(void) {
    printf("%f\n", seconds);
}
