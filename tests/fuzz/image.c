/* Fuzzes the shim's reading of cubins, fatbins and PTX. The input is the image. */
#include "shim/track/image.h"
#include "tests/fuzz/fuzz.h"

/* The job waits while an image is read, and each read may be a system call. */
enum { MOST_READS = 300 };

struct input {
    const uint8_t *bytes;
    size_t size;
};

static unsigned reads;

static size_t read_input(const void *source, void *into, uint64_t offset, size_t size) {
    const struct input *input = source;
    REQUIRE(++reads <= MOST_READS);
    memset(into, 0xa5, size); /* so that a buffer smaller than `size` shows, whatever the input */
    if (offset >= input->size)
        return 0;
    size = min_u64(size, input->size - offset);
    memcpy(into, input->bytes + offset, size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct image_targets targets = {0};
    reads = 0;
    image_targets_read(read_input, &(struct input){data, size}, &targets);
    REQUIRE(targets.count <= COUNT_OF(targets.list));
    for (const struct image_target *target = targets.list; target < targets.list + targets.count; target++) {
        REQUIRE(target->kind == IMAGE_CUBIN || target->kind == IMAGE_PTX);
        REQUIRE(target->suffix == 0 || target->suffix == 'a' || target->suffix == 'f');
        for (const struct image_target *earlier = targets.list; earlier < target; earlier++)
            REQUIRE(memcmp(earlier, target, sizeof *target) != 0);
    }
    return 0;
}
