// usage: small_stack thread|coroutine
// On the smallest stack that a thread can have, makes the process's first call, enough more to seal chunks, and two
// failing calls.
#include "tests/programs/gpu.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

static int setter_status, allocation_status;

static void work(void) {
    void *tensor = new_tensor(), *context;
    uint64_t address;
    for (int n = 1; n <= 30000; n++)
        REQUIRE(noisy_mark(tensor, n, 1) == 0);
    setter_status = mark(NULL, 1, 2);
    REQUIRE(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0);
    allocation_status = cuMemAlloc_v2(&address, (size_t)1 << 40);
}

static void *work_in_thread(void *unused) {
    work();
    return unused;
}

static void work_in_coroutine(size_t size) {
    static ucontext_t caller, coroutine;
    size_t guard = 16 * sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(memory, guard, PROT_NONE) == 0 && getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = memory + guard, .ss_size = size};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, work, 0);
    REQUIRE(swapcontext(&caller, &coroutine) == 0);
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "coroutine") == 0)
        work_in_coroutine(PTHREAD_STACK_MIN);
    else
        pthread_join(start_thread(work_in_thread, NULL, PTHREAD_STACK_MIN), NULL);
    printf("%d %d\n", setter_status, allocation_status);
    return 0;
}
