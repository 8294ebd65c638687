#include "tests/sim/runtime.h"

#include <dlfcn.h>
#include <pthread.h>

enum { NO_DRIVER = 35, ASKED_VERSION = 11000 };

static struct {
    int (*cuInit)(unsigned);
    int (*cuCtxGetCurrent)(void **);
    int (*cuCtxSetCurrent)(void *);
    int (*cuCtxGetDevice)(int *);
    int (*cuDevicePrimaryCtxRetain)(void **, int);
    int (*cuMemAlloc)(uint64_t *, size_t);
    int (*cuMemFree)(uint64_t);
    int (*cuStreamCreate)(void **, unsigned);
    int (*cuStreamDestroy)(void *);
    int (*cuModuleLoadData)(void **, const void *);
    int (*cuModuleGetFunction)(void **, void *, const char *);
    int (*cuLaunchKernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                          void **);
} driver;

static int load_status = NO_DRIVER;

static int fetch_functions(int (*get_address)(const char *, void **, int, uint64_t)) {
    int version = sim_driver_version() < ASKED_VERSION ? sim_driver_version() : ASKED_VERSION;
#define FETCH(name) get_address(#name, (void **)&driver.name, version, 0)
    return FETCH(cuInit) || FETCH(cuCtxGetCurrent) || FETCH(cuCtxSetCurrent) || FETCH(cuCtxGetDevice) ||
           FETCH(cuDevicePrimaryCtxRetain) || FETCH(cuMemAlloc) || FETCH(cuMemFree) || FETCH(cuStreamCreate) ||
           FETCH(cuStreamDestroy) || FETCH(cuModuleLoadData) || FETCH(cuModuleGetFunction) || FETCH(cuLaunchKernel);
}

static void load_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *get_address = library ? dlsym(library, "cuGetProcAddress") : NULL;
    if (get_address && fetch_functions(get_address) == 0)
        load_status = 0;
}

static int need_driver(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return load_status;
}

static int bind_context(void) {
    RETURN_IF_FAILED(need_driver());
    RETURN_IF_FAILED(driver.cuInit(0));
    void *context;
    RETURN_IF_FAILED(driver.cuCtxGetCurrent(&context));
    if (context)
        return 0;
    RETURN_IF_FAILED(driver.cuDevicePrimaryCtxRetain(&context, 0));
    return driver.cuCtxSetCurrent(context);
}

int runtime_open(struct handle **handle, const char *kernel_name, size_t workspace_bytes) {
    struct handle made = {0};
    void *module;
    int ordinal;
    RETURN_IF_FAILED(bind_context());
    RETURN_IF_FAILED(driver.cuMemFree(0));
    RETURN_IF_FAILED(driver.cuCtxGetDevice(&ordinal));
    RETURN_IF_FAILED(driver.cuStreamCreate(&made.own_stream, 0));
    RETURN_IF_FAILED(driver.cuModuleLoadData(&module, (const char[256]){"simulated kernels"}));
    RETURN_IF_FAILED(driver.cuModuleGetFunction(&made.kernel, module, kernel_name));
    if (workspace_bytes)
        RETURN_IF_FAILED(driver.cuMemAlloc(&made.workspace, workspace_bytes));
    made.device = sim_device(ordinal);
    *handle = malloc(sizeof made);
    **handle = made;
    return 0;
}

int runtime_close(struct handle *handle) {
    int status = driver.cuMemFree(handle->workspace);
    driver.cuStreamDestroy(handle->own_stream);
    free(handle);
    return status;
}

int runtime_launch(const struct handle *handle, void *stream) {
    RETURN_IF_FAILED(need_driver()); // cuBLASLt also takes a handle that cuBLAS made
    return driver.cuLaunchKernel(handle->kernel, 1, 1, 1, 128, 1, 1, 0, stream, NULL, NULL);
}
