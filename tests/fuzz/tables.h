/* A trace brings its own table of functions, and the rules look arguments up in it by name. These tables lie about
 * names, types and roles, but keep each value's width, so that the same records are valid under all of them. */
#pragma once

#include "common/base/util.h"

enum { LYING_TABLES = 32 };

struct packed_table {
    uint64_t digest;
    size_t size;
    uint8_t *bytes;
};

/* A `choice` from 1 to LYING_TABLES gives one of those, and any other the table of this build. */
const struct packed_table *fuzz_table(unsigned choice);
