// Internals of the simulated libcudnn.
#ifndef SIM_CUDNN_LIBRARY_H
#define SIM_CUDNN_LIBRARY_H

#include "tests/sim/runtime.h"

#if SIM_MAJOR < 9
enum { NOT_INITIALIZED = 1, BAD_PARAM = 3, INTERNAL_ERROR = 4, EXECUTION_FAILED = 8, NOT_SUPPORTED = 9 };
#else
enum { NOT_INITIALIZED = 1001, BAD_PARAM = 2000, NOT_SUPPORTED = 3000, INTERNAL_ERROR = 4000, EXECUTION_FAILED = 5000 };
#endif

// Every legacy descriptor. Only tensors use the field.
struct descriptor {
    int batch;
};

// The first statement of a function whose `object` may not be NULL.
#define ENTER(object)                                                                                                  \
    SIM_ENTER();                                                                                                       \
    RETURN_IF_FAILED((object) ? 0 : BAD_PARAM)

static inline int launch(const struct handle *handle) {
    return runtime_launch(handle, handle->stream) ? EXECUTION_FAILED : 0;
}

#endif
