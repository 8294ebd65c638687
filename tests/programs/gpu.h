// The few GPU functions that test programs call, declared here so that they build without NVIDIA's headers.
#ifndef PROGRAMS_GPU_H
#define PROGRAMS_GPU_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

int cuInit(unsigned flags);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuCtxGetDevice(int *device);
int cuCtxSynchronize(void);
int cuMemAlloc_v2(uint64_t *address, size_t size);
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *result);

int cublasCreate_v2(void **handle);

int cudnnCreate(void **handle);
int cudnnCreateTensorDescriptor(void **tensor);
int cudnnDestroyTensorDescriptor(void *tensor);
int cudnnSetTensor4dDescriptor(void *tensor, int format, int type, int n, int c, int h, int w);
int cudnnSetTensorNdDescriptor(void *tensor, int type, int rank, const int *dimensions, const int *strides);
int cudnnSetTensorNdDescriptorEx(void *tensor, int format, int type, int rank, const int *dimensions);

#ifdef __cplusplus
}
#endif

// Ends the program with status 99 unless the condition holds.
#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition);                              \
            _Exit(99);                                                                                                 \
        }                                                                                                              \
    } while (0)

static inline void *new_tensor(void) {
    void *tensor;
    REQUIRE(cudnnCreateTensorDescriptor(&tensor) == 0);
    return tensor;
}

// A call that a test can find again in the trace, by its n and c.
static inline int mark(void *tensor, int n, int c) {
    return cudnnSetTensor4dDescriptor(tensor, 0, 0, n, c, 1, 1);
}

#endif
