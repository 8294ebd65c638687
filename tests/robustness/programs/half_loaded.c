// usage: half_loaded PLUGIN FIFO
// Calls fail while another thread is inside dlopen, with some libraries mapped but not yet relocated. The plugin's last
// dependency is the FIFO, so the loader waits there until this program closes it.
#include "tests/programs/gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

static void *load(void *path) {
    return dlopen(path, RTLD_NOW);
}

int main(int argc, char **argv) {
    void *context;
    uint64_t address;
    REQUIRE(argc == 3 && cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0);
    pthread_t loader = start_thread(load, argv[1], 0);
    int fifo = open(argv[2], O_WRONLY);
    printf("%d\n", cuMemAlloc_v2(&address, 1 << 28));
    printf("%d\n", mark(NULL, 1, 1));
    close(fifo);
    return pthread_join(loader, NULL);
}
