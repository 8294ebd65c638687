// usage: coroutine KIB
// Runs out of GPU memory on a coroutine with this much stack, above a guard page. Starting NVML takes 100 KiB of stack.
#include "tests/programs/gpu.h"
#include "tests/sim/control.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

static int status;

static int use_stack(void) {
    volatile char room[100 * 1024];
    for (size_t i = sizeof room; i > 0; i -= 1024)
        room[i - 1] = 0;
    return room[sizeof room - 1];
}

static void work(void) {
    void *context;
    uint64_t address;
    REQUIRE(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0 && cuMemAlloc_v2(&address, 1 << 28) == 0);
    status = cuMemAlloc_v2(&address, (size_t)1 << 40);
}

int main(int argc, char **argv) {
    static ucontext_t caller, coroutine;
    REQUIRE(argc == 2);
    simSetCallback("nvmlInit_v2", use_stack);
    size_t guard = sysconf(_SC_PAGESIZE), size = 1024 * strtoul(argv[1], NULL, 10), below = 1 << 20;
    char *memory = mmap(NULL, below + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(memory + below - guard, guard, PROT_NONE) == 0 && getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = memory + below, .ss_size = size};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, work, 0);
    REQUIRE(swapcontext(&caller, &coroutine) == 0);
    printf("%d\n", status);
    return 0;
}
