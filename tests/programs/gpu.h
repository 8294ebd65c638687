// The few GPU functions that test programs call, declared here so that they build without NVIDIA's headers.
#ifndef PROGRAMS_GPU_H
#define PROGRAMS_GPU_H

#include <pthread.h>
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

// A `stack_bytes` of 0 means the default.
static inline pthread_t start_thread(void *(*run)(void *), void *argument, size_t stack_bytes) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(!stack_bytes || pthread_attr_setstacksize(&attributes, stack_bytes) == 0);
    REQUIRE(pthread_create(&thread, &attributes, run, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static inline void *new_tensor(void) {
    void *tensor;
    REQUIRE(cudnnCreateTensorDescriptor(&tensor) == 0);
    return tensor;
}

// A call that a test can find again in the trace, by its n and c.
static inline int mark(void *tensor, int n, int c) {
    return cudnnSetTensor4dDescriptor(tensor, 0, 0, n, c, 1, 1);
}

// As mark, with eight bytes that do not compress, to fill the ring fast. Only the simulated cuDNN accepts it.
static inline int noisy_mark(void *tensor, int n, int c) {
    uint64_t noise = (n + ((uint64_t)c << 32)) * 0x9e3779b97f4a7c15;
    noise = (noise ^ noise >> 31) * 0xbf58476d1ce4e5b9;
    return cudnnSetTensor4dDescriptor(tensor, 0, 0, n, c, (int)(noise >> 33), (int)(noise & INT32_MAX));
}

#endif
