// Makes marks 1 to 3 through the linker: by a call, by a table of pointers, and by an address taken at run time.
// It builds as a program or as a plugin.
#include "tests/programs/gpu.h"

typedef __typeof__(cudnnSetTensor4dDescriptor) *setter;

static const setter table[] = {cudnnSetTensor4dDescriptor};

int make_marks(void) {
    void *tensor = new_tensor();
    volatile setter taken = cudnnSetTensor4dDescriptor;
    const setter *volatile entries = table;
    return mark(tensor, 1, 1) || entries[0](tensor, 0, 0, 2, 1, 1, 1) || taken(tensor, 0, 0, 3, 1, 1, 1) ||
           cudnnDestroyTensorDescriptor(tensor);
}

#ifdef IN_CONSTRUCTOR
__attribute__((constructor)) static void start(void) {
    REQUIRE(make_marks() == 0);
}
#endif

int main(void) {
    return make_marks();
}
