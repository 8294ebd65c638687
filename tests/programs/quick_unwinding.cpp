// From one place, 20 times each: throws through a quiet call, throws through the mark (n, 2), and makes the mark (n,
// 1), inside which come a quiet call and a wait.
#include "tests/programs/gpu.h"
#include "tests/sim/control.h"

static void *tensor;
static int device;

static int get_device(int) {
    return cuCtxGetDevice(&device);
}

static int doomed_mark(int n) {
    return mark(tensor, n, 2);
}

static void throw_through(const char *function, int (*call)(int)) {
    int caught = 0;
    simSetCallback(function, []() -> int { throw 7; });
    for (int n = 1; n <= 20; n++) {
        try {
            call(n);
        } catch (int) {
            caught++;
        }
    }
    simSetCallback(function, nullptr);
    REQUIRE(caught == 20);
}

int main() {
    void *context;
    REQUIRE(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0 && get_device(0) == 0);
    tensor = new_tensor();
    throw_through("cuCtxGetDevice", get_device);
    throw_through("cudnnSetTensor4dDescriptor", doomed_mark);
    simSetCallback("cudnnSetTensor4dDescriptor", []() { return get_device(0) + cuCtxSynchronize(); });
    for (int n = 1; n <= 20; n++)
        REQUIRE(mark(tensor, n, 1) == 0);
}
