/* Loading a library into the worker, and making it talk. */
#include "decoder/replay/worker/worker.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

int32_t call_by_name(void *library, const char *name, const uint64_t a[6]) {
    typedef uint64_t word;
    int32_t (*function)(word, word, word, word, word, word) = library ? dlsym(library, name) : NULL;
    return function ? function(a[0], a[1], a[2], a[3], a[4], a[5]) : NO_SUCH_FUNCTION;
}

/* Its lines each end with a NUL, and an empty one ends the message. */
static void print_cudnn_message(int severity, void *data, const void *details, const char *message) {
    (void)severity, (void)data, (void)details;
    for (; *message; message += strlen(message) + 1)
        puts(message);
}

static void print_driver_message(void *data, int level, char *message, size_t length) {
    (void)data, (void)level;
    printf("%.*s\n", (int)length, message);
}

const char *worker_load(struct worker *worker, enum api_family family) {
    enum { ERRORS_AND_WARNINGS = 6 }; /* cuDNN gives its reasons for NOT_SUPPORTED as warnings */
    if (worker->library)
        return NULL;
    unsetenv("CUBLASLT_LOG_FILE");
    unsetenv("CUBLASLT_LOG_MASK");
    setenv("CUBLASLT_LOG_LEVEL", "1", true);
    /* First, so that the library finds this copy under the soname. Setters need none. */
    if (*worker->driver_name == '/')
        worker->driver = dlopen(worker->driver_name, RTLD_NOW);
    if (!(worker->library = dlopen(worker->library_name, RTLD_NOW)))
        return text(family == API_CUDA ? "there is no GPU driver here (%s)"
                                       : "%s; --lib-dir names the folder that has it",
                    dlerror());
    const char *set_listener = api_libraries[family].log_callback;
    uint64_t listener;
    if (family == API_CUDNN)
        CALL(worker->library, set_listener, ERRORS_AND_WARNINGS, 0, (uintptr_t)print_cudnn_message);
    if (family == API_CUDA)
        CALL(worker->library, set_listener, (uintptr_t)print_driver_message, 0, (uintptr_t)&listener);
    return NULL;
}

int64_t worker_library_version(const struct worker *worker, enum api_family family) {
    enum { VERSION_PARTS = 3 }; /* libraryPropertyType: major, minor and patch */
    const struct api_library *library = &api_libraries[family];
    int64_t version = 0;
    int part = 0;
    if (library->cuda_version_getter) {
        CALL(worker->library, library->cuda_version_getter, (uintptr_t)&part);
        return VERSION(part / 1000, part % 1000 / 10, 0); /* CUDA writes 12.4 as 12040 */
    }
    for (uint64_t property = 0; library->property_getter && property < VERSION_PARTS; property++) {
        CALL(worker->library, library->property_getter, property, (uintptr_t)&part);
        version = version * VERSION_PART_LIMIT + part;
    }
    return version;
}

const char *worker_library_path(const struct worker *worker) {
    struct link_map *map;
    return dlinfo(worker->library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : worker->library_name;
}
