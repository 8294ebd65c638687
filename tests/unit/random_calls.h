/* Random calls of every function in the table. A call's number fixes it, so a reader can make it again to compare. */
#pragma once

#include "common/api/abi.h"
#include "common/api/api.h"

enum { POINTEE_SIZE = 4096 };

struct random_call {
    const struct api_function *function;
    int32_t status;
    uint64_t frame[ABI_FRAME_WORDS];
    uint64_t unreadable; /* bit i: parameter i points to nothing */
};

/* What the call points to stays valid until the next one is made. */
struct random_call random_call(const struct api_table *table, uint64_t number);

/* Makes calls 0 to `count` - 1 through the shim's wrappers, which write a trace as the environment says. Exits with 0
 * if each reached its function, and came back, unchanged. */
_Noreturn void record_random_calls(uint64_t count);
