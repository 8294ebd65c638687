/* CPython's tables from bytecode offsets to line numbers, whose encoding changed in 3.10 and 3.11. */
#pragma once

#include "common/base/util.h"

struct python_lines {
    unsigned minor;
    int first_line;
    uintptr_t table; /* in the job's memory */
    size_t table_size;
};

/* `offset` counts bytes of bytecode. */
int python_line_at(const struct python_lines *lines, int64_t offset);
