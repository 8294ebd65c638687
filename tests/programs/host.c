// usage: host DLOPEN_FLAGS ROUNDS PLUGIN...
// In each round, loads every plugin built from caller.c, calls each, and unloads them. Flags of -1 mean dlmopen.
#include "tests/programs/gpu.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    int flags = (int)strtol(argv[1], NULL, 10);
    void *plugins[argc];
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
        for (int i = 3; i < argc; i++) {
            plugins[i] = flags < 0 ? dlmopen(LM_ID_NEWLM, argv[i], RTLD_NOW) : dlopen(argv[i], flags);
            REQUIRE(plugins[i]);
        }
        for (int i = 3; i < argc; i++)
            printf("%d\n", ((int (*)(void))dlsym(plugins[i], "make_marks"))());
        for (int i = 3; i < argc; i++)
            REQUIRE(dlclose(plugins[i]) == 0);
    }
    return 0;
}
