// usage: crowd CALLS
// Two waves of 24 threads, more than there are lanes, each make CALLS marks. In between they fail calls, make and
// destroy descriptors, allocate and wait. Together they seal chunks and wrap the ring.
#include "tests/programs/gpu.h"

enum { THREADS = 24 };

int cuMemFree_v2(uint64_t address);
int cuCtxSetCurrent(void *context);
int cuStreamSynchronize(void *stream);

static long calls;
static void *context;

static void do_other_things(void **tensor, int n) {
    uint64_t address;
    REQUIRE(cudnnDestroyTensorDescriptor(*tensor) == 0);
    *tensor = new_tensor();
    REQUIRE(cudnnSetTensorNdDescriptorEx(NULL, 0, 0, 4, (int[]){n, 1, 1, 1}) != 0);
    REQUIRE(cuMemAlloc_v2(&address, 1 << 24) == 0 && cuStreamSynchronize(NULL) == 0 && cuMemFree_v2(address) == 0);
    REQUIRE(cuMemAlloc_v2(&address, (size_t)1 << 40) != 0);
}

static void *work(void *number) {
    void *tensor = new_tensor();
    int device;
    REQUIRE(cuCtxSetCurrent(context) == 0);
    for (int n = 1; n <= calls; n++) {
        REQUIRE(noisy_mark(tensor, n, (int)(intptr_t)number) == 0 && cuCtxGetDevice(&device) == 0);
        if (n % 1000 == 0)
            do_other_things(&tensor, n);
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    REQUIRE(argc == 2 && cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0);
    unsetenv("LD_PRELOAD"); // or a sanitizer's symbolizer would start under the shim too
    calls = strtol(argv[1], NULL, 10);
    for (int wave = 0; wave < 2; wave++) {
        for (intptr_t i = 0; i < THREADS; i++)
            threads[i] = start_thread(work, (void *)(wave * THREADS + i), 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
