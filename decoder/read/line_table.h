/* The .debug_line section of a cubin, in DWARF 2 to 4. The usual tools refuse cubins, or need a whole toolkit. */
#pragma once

#include "decoder/read/elf_view.h"

struct source_line {
    const char *file; /* in `scratch`; NULL if the address has no line */
    int64_t line;
};

struct source_line line_table_find(struct span section, uint64_t address);
