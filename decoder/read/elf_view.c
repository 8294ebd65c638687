#include "decoder/read/elf_view.h"

const char *span_text(struct span whole, uint64_t offset) {
    size_t room = offset < whole.size ? min_u64(whole.size - offset, 16 * KIB) : 0;
    return room && memchr(whole.bytes + offset, '\0', room) ? (const char *)whole.bytes + offset : NULL;
}

bool elf_view_open(struct elf_view *view, struct span file) {
    *view = (struct elf_view){.file = file};
    if (file.size < sizeof view->header || memcmp(file.bytes, ELFMAG, SELFMAG) != 0 ||
        file.bytes[EI_CLASS] != ELFCLASS64)
        return false;
    memcpy(&view->header, file.bytes, sizeof view->header);
    /* A count that is too large for the header stands in the first section's. */
    struct span first = span_part(file, view->header.e_shoff, sizeof(Elf64_Shdr));
    uint64_t count = view->header.e_shnum ?: span_number(first, offsetof(Elf64_Shdr, sh_size), sizeof count);
    view->headers = span_part(file, view->header.e_shoff, min_u64(count, UINT32_MAX) * sizeof(Elf64_Shdr));
    view->section_count = view->headers.size / sizeof(Elf64_Shdr);
    return true;
}

Elf64_Shdr elf_view_section(const struct elf_view *view, uint64_t index) {
    Elf64_Shdr section = {0};
    if (index < view->section_count)
        memcpy(&section, view->headers.bytes + index * sizeof section, sizeof section);
    return section;
}

struct span elf_view_contents(const struct elf_view *view, Elf64_Shdr section) {
    return span_part(view->file, section.sh_offset, section.sh_size);
}

struct span elf_view_named(const struct elf_view *view, const char *name) {
    struct span names = elf_view_contents(view, elf_view_section(view, view->header.e_shstrndx));
    size_t size = strlen(name) + 1;
    for (size_t i = 0; i < view->section_count; i++) {
        struct span found = span_part(names, elf_view_section(view, i).sh_name, size);
        if (found.size && memcmp(found.bytes, name, size) == 0)
            return elf_view_contents(view, elf_view_section(view, i));
    }
    return (struct span){0};
}
