#include "decoder/pack/public_names.h"

#include "decoder/base/text.h"

#include <regex.h>

#define PLAIN_FOLDERS                                                                                                  \
    ". .. home homes Users users user u scratch tmp var opt mnt run data work workspace root app apps software local " \
    ".local .cache share lib lib64 libs bin sbin include src ext build envs env venv .venv .julia packages artifacts " \
    "stubs compat targets extras *-linux *-linux-gnu wsl torch_extensions gpushim gpushim-traces $ORIGIN"
#define PRODUCTS                                                                                                       \
    "cuda|CUDA|cudnn|cuDNN|nccl|NCCL|nvidia|torch|pytorch|jax|python|Python|julia|conda|(ana|mini)conda|miniforge|"    \
    "mamba|micromamba|triton|home|scratch|ipykernel|HOME|USER|DIR|HOST|"

/* A product with its version, a version alone, or a stand-in. */
static bool is_versioned_product(const char *name) {
    static regex_t pattern;
    static bool is_compiled;
    is_compiled = is_compiled || regcomp(&pattern, "^(" PRODUCTS "v)[-_]?[0-9.]*t?$|^[0-9]+\\.[0-9.]+$",
                                         REG_EXTENDED | REG_NOSUB) == 0;
    return is_compiled && regexec(&pattern, name, 0, NULL, 0) == 0;
}

bool is_public_folder(const char *name) {
    return matches(PLAIN_FOLDERS, name) || is_versioned_product(name);
}

bool is_code_file(const char *name) {
    return matches(
        "*.py *.pyx *.ipynb *.jl *.c *.cc *.cpp *.cu *.cuh *.h *.hpp *.so *.so.[0-9]* *.cubin *.ptx *.fatbin ptxas",
        name);
}

bool begins_installation(const char *name, bool is_first) {
    return matches("site-packages dist-packages lib-dynload stdlib .julia", name) ||
           (is_first && matches("lib lib64 bin sbin dev proc sys", name));
}
