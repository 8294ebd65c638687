// How the simulated cuBLAS and cuDNN reach the driver: like the real ones, through dlopen and cuGetProcAddress, with
// no imported symbol. Each function returns a driver status.
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "tests/sim/sim.h"

struct handle {
    struct sim_device device;
    uint64_t workspace;
    void *stream, *own_stream, *kernel;
    int math_mode, pointer_mode;
};

#pragma GCC visibility push(hidden)
// Initialises the driver, binds the primary context if none is current, and makes a handle with a stream, a kernel
// and `workspace_bytes` of device memory.
int runtime_open(struct handle **handle, const char *kernel_name, size_t workspace_bytes);
int runtime_close(struct handle *handle);
int runtime_launch(const struct handle *handle, void *stream);
#pragma GCC visibility pop

// Defines cublasGetProperty and its like.
#define VERSION_PROPERTY(name, invalid_value)                                                                          \
    int name(int type, int *value) {                                                                                   \
        SIM_ENTER();                                                                                                   \
        if (type < 0 || type > 2)                                                                                      \
            return invalid_value;                                                                                      \
        *value = (int[]){SIM_MAJOR, SIM_MINOR, SIM_PATCH}[type];                                                       \
        return 0;                                                                                                      \
    }

#endif
