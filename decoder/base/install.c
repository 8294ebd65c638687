#include "decoder/base/install.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"

#include <limits.h>

const char *shim_path(void) {
    static const char *const places[] = {".", "../lib", "../lib64", "../libexec"};
    char program[PATH_MAX], found[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        fail("cannot find libgpushim.so: /proc is not mounted");
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (realpath(text("%s/%s/libgpushim.so", folder_of(program), places[i]), found))
            return text("%s", found);
    fail("cannot find libgpushim.so in %s or in the lib folder beside it", folder_of(program));
}
