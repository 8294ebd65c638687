/* Finds out what a cubin, fatbin or PTX text was built for. The bytes may be anything, or not be there at all. */
#pragma once

#include "common/format/format.h"

struct image_targets {
    size_t count;
    bool incomplete; /* there may be others */
    struct image_target list[32];
};

/* Copies bytes from an offset into the image, and returns how many there were. */
typedef size_t image_reader(const void *source, void *into, uint64_t offset, size_t size);

void image_targets_read(image_reader *read, const void *source, struct image_targets *targets);
void image_targets_in_memory(uintptr_t image, struct image_targets *targets);
/* `path` is the address of the job's own string. */
void image_targets_of_file(uintptr_t path, struct image_targets *targets);

/* Whether this is a fatbin that nvcc embedded in a program. Such an image stays mapped and the driver loads it
 * lazily, so it is read only if a failure makes it matter. */
bool image_is_embedded(uintptr_t image);
