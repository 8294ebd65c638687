// usage: lookup LIBCUDNN SYMBOL_VERSION
// Makes marks 1 to 4, each through another way of looking a function up, and prints what the loader says of it.
#include "tests/programs/gpu.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    void *library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL), *tensor;
    REQUIRE(library);
    const char *name = "cudnnSetTensor4dDescriptor";
    void *found[] = {dlsym(library, name), dlvsym(library, name, argv[2]), dlsym(RTLD_DEFAULT, name),
                     dlsym(RTLD_NEXT, name)};
    REQUIRE(((int (*)(void **))dlsym(library, "cudnnCreateTensorDescriptor"))(&tensor) == 0);

    for (int i = 0; i < 4; i++) {
        Dl_info info;
        REQUIRE(found[i] && found[i] == found[0] && dladdr(found[i], &info));
        int status = ((__typeof__(cudnnSetTensor4dDescriptor) *)found[i])(tensor, 0, 0, i + 1, 1, 1, 1);
        printf("%d %s %s\n", status, info.dli_fname, info.dli_sname ? info.dli_sname : "(no name)");
    }
    printf("cuInit is %s\n", dlsym(RTLD_DEFAULT, "cuInit") ? "there" : "absent");

    // A failing call makes the shim do the most work, and must leave this error unread.
    REQUIRE(((__typeof__(cudnnSetTensor4dDescriptor) *)found[0])(NULL, 0, 0, 5, 1, 1, 1) != 0);
    const char *error = dlerror();
    puts(error ? error : "no error");
    return 0;
}
