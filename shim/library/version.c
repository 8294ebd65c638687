#include "shim/library/version.h"

#include "shim/os/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static int64_t version_number(int64_t major, int64_t minor, int64_t patch) {
    return major * 10000 + minor * 100 + patch;
}

int64_t version_stored_in(const struct elf_object *object, const struct api_library *spec) {
    FOR_EACH_NAME (name, spec->version_data) {
        const ElfW(Sym) *symbol = elf_definition(object, *name);
        if (symbol && symbol->st_size == 4) {
            const uint8_t *parts = (const uint8_t *)(object->base + symbol->st_value);
            return version_number(parts[2], parts[1], parts[0]);
        }
    }
    return 0;
}

int64_t cuda_version_number(int64_t cuda) {
    return version_number(cuda / 1000, cuda % 1000 / 10, 0);
}

bool version_is_forwarded(const struct elf_object *object, const struct api_library *spec) {
    const char *front = spec->sonames[0], *sub_library = spec->sonames[1];
    return sub_library && starts_with(object->soname, front) && elf_imports(object, "dlopen") &&
           elf_mentions(object, sub_library);
}

bool version_question_is_logged(const struct api_library *spec) {
    FOR_EACH_NAME (name, spec->log_variables) {
        const char *value = getenv(*name);
        if (value && *value && !same_text(value, "0"))
            return true;
    }
    return false;
}

uintptr_t version_getter_of(const struct elf_object *object, const struct api_library *spec) {
    const char *name = spec->cuda_version_getter ?: spec->version_getter ?: spec->number_getter ?: spec->pair_getter ?: spec->property_getter;
    return name ? elf_address(object, name) : 0;
}

int64_t version_ask(uintptr_t getter, const struct api_library *spec) {
    int parts[3] = {0};
    if (spec->cuda_version_getter)
        return ((int (*)(int *))getter)(parts) ? 0 : cuda_version_number(parts[0]);
    if (spec->pair_getter)
        return ((int (*)(int *, int *))getter)(parts, parts + 1) ? 0 : version_number(parts[0], parts[1], 0);
    if (spec->number_getter && ((int (*)(int *))getter)(parts))
        return 0;
    if (spec->version_getter || spec->number_getter) {
        int64_t number = spec->number_getter ? parts[0] : (int64_t)((size_t(*)(void))getter)();
        bool has_short_minor = number < 10000;
        return has_short_minor ? version_number(number / 1000, number % 1000 / 100, number % 100) : number;
    }
    for (int property = 0; property < 3; property++)
        ((int (*)(int, int *))getter)(property, &parts[property]);
    return version_number(parts[0], parts[1], parts[2]);
}

static int64_t defined_number(const char *text, size_t size, const char *macro) {
    char definition[64], digits[8] = "";
    size_t length = (size_t)snprintf(definition, sizeof definition, "#define %s ", macro);
    const char *found = memmem(text, size, definition, length);
    if (found)
        memcpy(digits, found + length, min_u64(sizeof digits - 1, size - length - (size_t)(found - text)));
    return strtol(digits, NULL, 10);
}

int64_t version_from_headers(const char *library_path, const struct api_library *spec) {
    if (!spec->version_header)
        return 0;
    char path[1024];
    size_t size;
    int folder_length = (int)(file_name(library_path) - library_path);
    snprintf(path, sizeof path, "%.*s../include/%s", folder_length, library_path, spec->version_header);
    const char *text = map_file(path, &size);
    if (!text)
        return 0;
    int64_t version = 0;
    FOR_EACH_NAME (macro, spec->version_macros)
        version = version * 100 + defined_number(text, size, *macro);
    munmap((void *)text, size);
    return spec->version_macros[1] ? version : cuda_version_number(version);
}
