// usage: unwinding throw|longjmp|cancel
// 100 times, leaves a driver call inside cublasCreate without returning, and then makes a mark from a frame at the
// same depth (c = 1) or from a far deeper one (c = 2).
#include "tests/programs/gpu.h"
#include "tests/sim/control.h"

#include <csetjmp>
#include <string>

static void *handle;
static std::jmp_buf escape;

static void leave_by_throw() {
    simSetCallback("cuMemFree_v2", []() -> int { throw 7; });
    try {
        cublasCreate_v2(&handle);
    } catch (int) {
        return;
    }
    REQUIRE(!"the exception arrived");
}

static void leave_by_longjmp() {
    simSetCallback("cuMemFree_v2", []() -> int { std::longjmp(escape, 1); });
    if (setjmp(escape) == 0) {
        cublasCreate_v2(&handle);
        REQUIRE(!"the jump arrived");
    }
}

static void *create_handle(void *) {
    cublasCreate_v2(&handle);
    return nullptr;
}

static void leave_by_cancel() {
    simInject("cuMemFree_v2=hang");
    long before = simCalls("cuMemFree_v2");
    pthread_t thread = start_thread(create_handle, nullptr, 0);
    while (simCalls("cuMemFree_v2") == before)
        sched_yield();
    void *result;
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

static int mark_from_deeper(void *tensor, int n) {
    volatile char padding[16384] = {};
    return mark(tensor, n, 2) + padding[0];
}

int main(int, char **argv) {
    std::string way = argv[1];
    auto leave = way == "throw" ? leave_by_throw : way == "longjmp" ? leave_by_longjmp : leave_by_cancel;
    void *tensor = new_tensor();
    for (int n = 1; n <= 100; n++) {
        leave();
        REQUIRE((n % 2 ? mark_from_deeper(tensor, n) : mark(tensor, n, 1)) == 0);
    }
    puts("done");
}
