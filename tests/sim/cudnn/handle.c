// Versions and handles.
#include "tests/sim/cudnn/library.h"

enum { DRIVER_OUT_OF_MEMORY = 2 };

VERSION_PROPERTY(cudnnGetProperty, BAD_PARAM)

// The real sub-libraries export their version as data too.
#if SIM_MAJOR < 9
const unsigned char cudnn_ops_infer_version[4] = {SIM_PATCH, SIM_MINOR, SIM_MAJOR};
#else
const unsigned char cudnn_graph_version[4] = {SIM_PATCH, SIM_MINOR, SIM_MAJOR};
#endif

size_t cudnnGetVersion(void) {
    return SIM_MAJOR * (SIM_MAJOR < 9 ? 1000 : 10000) + SIM_MINOR * 100 + SIM_PATCH;
}

size_t cudnnGetCudartVersion(void) {
    return sim_setting("SIM_CUDART_VERSION", 12000);
}

int cudnnCreate(struct handle **handle) {
    ENTER(handle);
    int status = runtime_open(handle, "sim_cudnn_kernel", 0);
    if (status)
        return status == DRIVER_OUT_OF_MEMORY ? INTERNAL_ERROR : NOT_INITIALIZED;
    return 0;
}

int cudnnDestroy(struct handle *handle) {
    ENTER(handle);
    return runtime_close(handle) ? INTERNAL_ERROR : 0;
}

int cudnnSetStream(struct handle *handle, void *streamId) {
    ENTER(handle);
    handle->stream = streamId;
    return 0;
}

int cudnnGetStream(struct handle *handle, void **streamId) {
    ENTER(handle);
    *streamId = handle->stream;
    return 0;
}
