#include "shim/version.h"

#include "shim/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static int64_t version_number(int64_t major, int64_t minor, int64_t patch) {
    return major * 10000 + minor * 100 + patch;
}

int64_t version_stored_in(const struct elf_object *object) {
    static const char *const names[] = {"cudnn_graph_version", "cudnn_ops_infer_version", "cudnn_ops_train_version",
                                        "cudnn_cnn_infer_version", "cudnn_adv_infer_version"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const ElfW(Sym) *symbol = elf_definition(object, names[i]);
        if (symbol && symbol->st_size == 4) {
            const uint8_t *parts = (const uint8_t *)(object->base + symbol->st_value);
            return version_number(parts[2], parts[1], parts[0]);
        }
    }
    return 0;
}

int64_t cuda_version_number(int64_t cuda) {
    return version_number(cuda / 1000, cuda % 1000 / 10, 0);
}

bool version_is_forwarded(const struct elf_object *object) {
    return starts_with(object->soname, "libcudnn.so") && elf_imports(object, "dlopen") &&
           elf_mentions(object, "libcudnn_");
}

uintptr_t runtime_getter_of(const struct elf_object *object) {
    return elf_address(object, "cudnnGetCudartVersion");
}

bool version_question_is_logged(enum api_family family) {
    static const char *const switches[] = {"CUBLAS_LOGINFO_DBG", "CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK"};
    for (size_t i = 0; i < COUNT_OF(switches) && (family == API_CUBLAS || family == API_CUBLASLT); i++) {
        const char *value = getenv(switches[i]);
        if (value && *value && !same_text(value, "0"))
            return true;
    }
    return false;
}

uintptr_t version_getter_of(const struct elf_object *object, enum api_family family) {
    static const char *const getters[API_FAMILIES] = {"cuDriverGetVersion", "cudnnGetVersion", "cublasGetProperty",
                                                      "cublasLtGetVersion"};
    return elf_address(object, getters[family]);
}

int64_t version_ask(uintptr_t getter, enum api_family family) {
    int parts[3] = {0};
    if (family == API_CUDA)
        return ((int (*)(int *))getter)(parts) ? 0 : cuda_version_number(parts[0]);
    if (family == API_CUBLAS) {
        for (int property = 0; property < 3; property++)
            ((int (*)(int, int *))getter)(property, &parts[property]);
        return version_number(parts[0], parts[1], parts[2]);
    }
    int64_t number = (int64_t)((size_t(*)(void))getter)();
    return number < 10000 ? version_number(number / 1000, number % 1000 / 100, number % 100) : number; /* cuDNN 8 */
}

static int64_t defined_number(const char *text, size_t size, const char *macro) {
    char definition[64], digits[8] = "";
    size_t length = (size_t)snprintf(definition, sizeof definition, "#define %s ", macro);
    const char *found = memmem(text, size, definition, length);
    if (found)
        memcpy(digits, found + length, min_u64(sizeof digits - 1, size - length - (size_t)(found - text)));
    return strtol(digits, NULL, 10);
}

int64_t version_from_headers(const char *library_path, enum api_family family) {
    static const char *const cudnn[] = {"cudnn_version.h", "CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"};
    static const char *const cublas[] = {"cublas_api.h", "CUBLAS_VER_MAJOR", "CUBLAS_VER_MINOR", "CUBLAS_VER_PATCH"};
    const char *const *names = family == API_CUDNN ? cudnn : cublas;
    char path[1024];
    size_t size;
    snprintf(path, sizeof path, "%.*s../include/%s", (int)(file_name(library_path) - library_path), library_path,
             names[0]);
    const char *text = family == API_CUDA ? NULL : map_file(path, &size);
    if (!text)
        return 0;
    int64_t version = version_number(defined_number(text, size, names[1]), defined_number(text, size, names[2]),
                                     defined_number(text, size, names[3]));
    munmap((void *)text, size);
    return version;
}
