/* A 64-bit ELF file in memory, of which nothing is trusted. What lies out of bounds reads as empty, or as zero. */
#pragma once

#include "common/base/util.h"

#include <elf.h>

struct span {
    const uint8_t *bytes;
    size_t size;
};

static inline struct span span_part(struct span whole, uint64_t offset, uint64_t size) {
    bool fits = whole.bytes && offset <= whole.size && size <= whole.size - offset;
    return fits ? (struct span){whole.bytes + offset, size} : (struct span){0};
}

static inline uint64_t span_number(struct span whole, uint64_t offset, size_t size) {
    struct span part = span_part(whole, offset, size);
    return part.size ? load_unsigned(part.bytes, size) : 0;
}

/* The text at an offset; NULL unless it ends within the span, and within a few thousand bytes. */
const char *span_text(struct span whole, uint64_t offset);

struct elf_view {
    struct span file, headers;
    Elf64_Ehdr header;
    size_t section_count; /* 0 if their table is not all there */
};

/* Returns false unless the bytes begin as such a file does. */
bool elf_view_open(struct elf_view *view, struct span file);
Elf64_Shdr elf_view_section(const struct elf_view *view, uint64_t index);
struct span elf_view_contents(const struct elf_view *view, Elf64_Shdr section);
/* The contents of the first section of that name. */
struct span elf_view_named(const struct elf_view *view, const char *name);
