#include "shim/os/loaded.h"

#include "shim/os/loader_lock.h"

struct visitor {
    bool (*visit)(const struct elf_object *object, void *context);
    void *context;
    size_t left; /* how many more may be visited */
};

static size_t start_up_count;

static int visit_object(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct visitor *visitor = data;
    struct elf_object object = elf_object_of(info);
    return visitor->visit(&object, visitor->context) || --visitor->left == 0;
}

static void walk(struct visitor visitor) {
    if (visitor.left && loader_list_take()) {
        dl_iterate_phdr(visit_object, &visitor);
        loader_list_release();
    }
}

void loaded_for_each(bool (*visit)(const struct elf_object *object, void *context), void *context) {
    walk((struct visitor){visit, context, SIZE_MAX});
}

void loaded_note_start_up(size_t objects) {
    start_up_count = objects;
}

void loaded_for_each_from_start_up(bool (*visit)(const struct elf_object *object, void *context), void *context) {
    walk((struct visitor){visit, context, start_up_count});
}

void loaded_for_each_ready(bool (*visit)(const struct elf_object *object, void *context), void *context) {
    bool loader_idle = loader_lock_try();
    walk((struct visitor){visit, context, loader_idle ? SIZE_MAX : start_up_count});
    if (loader_idle)
        loader_lock_release();
}

struct lookup {
    const char *soname_prefix, *name;
    uintptr_t address;
};

static bool look_in(const struct elf_object *object, void *context) {
    struct lookup *lookup = context;
    if (!starts_with(object->soname ? object->soname : "", lookup->soname_prefix))
        return false;
    lookup->address = elf_address(object, lookup->name);
    return lookup->address != 0;
}

uintptr_t loaded_symbol(const char *soname_prefix, const char *name) {
    struct lookup lookup = {soname_prefix, name, 0};
    loaded_for_each_ready(look_in, &lookup);
    return lookup.address;
}
