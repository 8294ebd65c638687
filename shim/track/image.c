#include "shim/track/image.h"

#include "shim/os/peek.h"
#include "shim/os/system.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/mman.h>

#define FATBIN_MAGIC 0xba55ed50U
enum { EMBEDDED_MAGIC = 0x466243b1, CUDA_MACHINE = 190, MOST_ENTRIES = 256, TEXT_SEARCHED = 4096 };
enum { FATBIN_PTX = 1, FATBIN_CUBIN = 2, FATBIN_ARCH_SPECIFIC = 1 << 20, FATBIN_FAMILY_SPECIFIC = 1 << 21 };

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size, unused;
    uint16_t minor, major;
    uint32_t arch;
    uint64_t name, flags;
};

static void add_target(struct image_targets *targets, struct image_target target) {
    for (size_t i = 0; i < targets->count; i++)
        if (memcmp(&targets->list[i], &target, sizeof target) == 0)
            return;
    if (targets->count < COUNT_OF(targets->list))
        targets->list[targets->count++] = target;
    else
        targets->incomplete = true;
}

static void read_fatbin(image_reader *read, const void *source, const struct fatbin_header *header,
                        struct image_targets *targets) {
    uint64_t offset = 0;
    for (unsigned count = 0; offset < header->size && count < MOST_ENTRIES; count++) {
        struct fatbin_entry entry;
        if (read(source, &entry, header->header_size + offset, sizeof entry) != sizeof entry ||
            entry.header_size < sizeof entry || entry.header_size > header->size - offset ||
            entry.size > header->size - offset - entry.header_size)
            break;
        uint8_t suffix = entry.flags & FATBIN_ARCH_SPECIFIC ? 'a' : entry.flags & FATBIN_FAMILY_SPECIFIC ? 'f' : 0;
        if (entry.kind == FATBIN_PTX)
            add_target(targets, (struct image_target){IMAGE_PTX, suffix, (uint16_t)entry.arch,
                                                      (uint16_t)(entry.major * 10 + entry.minor)});
        else if (entry.kind == FATBIN_CUBIN)
            add_target(targets, (struct image_target){IMAGE_CUBIN, suffix, (uint16_t)entry.arch, 0});
        else
            targets->incomplete = true;
        offset += entry.header_size + entry.size;
    }
    targets->incomplete |= offset < header->size;
}

/* Newer cubins say so in a section of four-byte attributes, and no longer in the header's flags. */
static bool has_specific_attribute(image_reader *read, const void *source, const Elf64_Ehdr *header) {
    enum { COMPATIBILITY_SECTION = 0x70000086, IS_SPECIFIC = 0x00010902, MOST_ATTRIBUTES = 16 };
    Elf64_Shdr section;
    for (size_t i = 0; i < min_u64(header->e_shnum, MOST_ENTRIES); i++) {
        if (read(source, &section, header->e_shoff + i * sizeof section, sizeof section) != sizeof section)
            return false;
        if (section.sh_type != COMPATIBILITY_SECTION)
            continue;
        uint32_t attributes[MOST_ATTRIBUTES];
        size_t size = read(source, attributes, section.sh_offset, min_u64(section.sh_size, sizeof attributes));
        for (size_t at = 0; at < size / sizeof *attributes; at++)
            if (attributes[at] == IS_SPECIFIC)
                return true;
        break;
    }
    return false;
}

static void read_cubin(image_reader *read, const void *source, const Elf64_Ehdr *header,
                       struct image_targets *targets) {
    enum { FIRST_NEWER_ABI = 8, OLDER_SPECIFIC_FLAG = 0x800, NEWER_SPECIFIC_FLAG = 0x8 };
    if (header->e_machine != CUDA_MACHINE)
        return;
    bool is_newer = header->e_ident[EI_ABIVERSION] >= FIRST_NEWER_ABI;
    bool is_specific = header->e_flags & (is_newer ? NEWER_SPECIFIC_FLAG : OLDER_SPECIFIC_FLAG);
    is_specific = is_specific || (is_newer && has_specific_attribute(read, source, header));
    add_target(targets, (struct image_target){IMAGE_CUBIN, is_specific ? 'a' : 0,
                                              (header->e_flags >> (is_newer ? 8 : 0)) & 0xff, 0});
}

/* The text after a directive that starts a line, or NULL. */
static const char *after_directive(const char *text, const char *directive) {
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\r\n");
        if (starts_with(line, directive))
            return line + strlen(directive) + strspn(line + strlen(directive), " \t");
    }
    return NULL;
}

static void read_ptx(image_reader *read, const void *source, struct image_targets *targets) {
    char text[TEXT_SEARCHED], *end;
    size_t size = read(source, text, 0, sizeof text - 1);
    text[size] = '\0';
    /* Where the search ends, "sm_100" may have been cut to "sm_10". */
    if (size == sizeof text - 1 && (end = memrchr(text, '\n', size)))
        *end = '\0';
    const char *version = after_directive(text, ".version"), *target = after_directive(text, ".target");
    if (!version || !target || !starts_with(target, "sm_"))
        return;
    unsigned long major = strtoul(version, &end, 10), minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
    unsigned long arch = strtoul(target + strlen("sm_"), &end, 10);
    if (arch == 0 || arch > UINT16_MAX || major > UINT8_MAX || minor > UINT8_MAX)
        return;
    add_target(targets, (struct image_target){IMAGE_PTX, *end == 'a' || *end == 'f' ? (uint8_t)*end : 0, (uint16_t)arch,
                                              (uint16_t)(major * 10 + minor)});
}

void image_targets_read(image_reader *read, const void *source, struct image_targets *targets) {
    union {
        Elf64_Ehdr elf;
        struct fatbin_header fatbin;
    } start = {0};
    size_t size = read(source, &start, 0, sizeof start);
    if (size >= sizeof start.fatbin && start.fatbin.magic == FATBIN_MAGIC)
        read_fatbin(read, source, &start.fatbin, targets);
    else if (size == sizeof start && memcmp(start.elf.e_ident, ELFMAG, SELFMAG) == 0)
        read_cubin(read, source, &start.elf, targets);
    else
        read_ptx(read, source, targets);
}

static size_t read_memory(const void *source, void *into, uint64_t offset, size_t size) {
    return peek(into, (uintptr_t)source + offset, size);
}

bool image_is_embedded(uintptr_t image) {
    return (uint32_t)peek_word(image) == EMBEDDED_MAGIC;
}

void image_targets_in_memory(uintptr_t image, struct image_targets *targets) {
    image_targets_read(read_memory, (const void *)(image_is_embedded(image) ? peek_word(image + 8) : image), targets);
}

struct mapping {
    const void *start;
    size_t size;
};

/* Through peek(), because a file that shrinks under its mapping would raise SIGBUS. */
static size_t read_mapping(const void *source, void *into, uint64_t offset, size_t size) {
    const struct mapping *file = source;
    return offset < file->size ? read_memory(file->start, into, offset, min_u64(size, file->size - offset)) : 0;
}

void image_targets_of_file(uintptr_t path, struct image_targets *targets) {
    struct job_state saved = job_state_save();
    char name[1024];
    struct mapping file;
    name[peek(name, path, sizeof name - 1)] = '\0';
    if ((file.start = map_file(name, &file.size))) {
        image_targets_read(read_mapping, &file, targets);
        munmap((void *)file.start, file.size);
    }
    job_state_restore(saved);
}
