/* The state of descriptors, handles, modules and kernels. An object is kept as the calls that made it what it is, so
 * it can be shown, checked and rebuilt without the shim knowing what any of them mean. */
#pragma once

#include "common/format/record.h"
#include "shim/library/slots.h"
#include "shim/track/object_store.h"

bool objects_start(void);

enum { NO_DEVICE = -1 };

/* Applies a returned call that creates, sets, fills or destroys objects. What it creates belongs to `device`. */
void objects_apply(const struct record *record, const struct api_function *function, uint64_t start, int device);
/* The same without the objects lock, for a setter, or for asking a module once more for a kernel that it has given
 * before. Returns false, with nothing changed, if it takes objects_apply(). */
bool objects_apply_in_place(const struct record *record, const struct api_function *function, uint64_t start);

/* The same for a successful call that names no other object: a setter of its first parameter, the creation of a
 * descriptor, and the end of the first parameter. */
void objects_set(struct object *prefetched, const struct record *record, const struct slot *slot, uint64_t start);
void objects_create(uint64_t handle, const struct record *record, const struct slot *slot, uint64_t start);
void objects_destroy(const struct record *record, const struct slot *slot);
/* The same for a function that has two parameters: where to write a handle, and the object to derive it from. */
void objects_derive(uint64_t handle, const struct record *record, const struct slot *slot, uint64_t start);

static inline uint32_t slot_key(const struct record *record, const struct slot *slot) {
    uint32_t at_place = (uint32_t)load_unsigned((const uint8_t *)record + slot->key_place, sizeof(uint32_t));
    return slot->key_place ? at_place : 0;
}

/* Comes before a setter's real call, so that the step is fetched meanwhile. The result may be NULL or stale. */
ALWAYS_INLINE struct object *objects_prefetch(uint64_t handle, const struct record *record, const struct slot *slot) {
    struct object *object = store_find(handle, slot->subject_kind);
    if (LIKELY(object)) {
        prefetch_to_write(&object->lock);
        const uint16_t *hint = step_hint(object, step_key(slot->function_id, slot_key(record, slot)));
        const uint8_t *step = (const uint8_t *)(__atomic_load_n(&object->block, __ATOMIC_RELAXED) + 1) +
                              __atomic_load_n(hint, __ATOMIC_RELAXED);
        prefetch_to_write(step);
        prefetch_to_write(step + 63);
    }
    return object;
}

/* The subtype of the first object that a call names, or 0. */
uint32_t objects_subtype(const struct record *record, const struct api_function *function);

/* The function that made a kernel, or NULL unless it and the module that it came from are known to be loaded. */
const struct api_function *objects_live_kernel_maker(uint64_t handle);

/* The name that a kernel was looked up by, or "". */
void objects_kernel_name(uint64_t handle, char *name, size_t size);

enum { MAX_LINKS = 128 };

struct links {
    uint16_t count;
    struct object_link list[MAX_LINKS];
};

/* Finds the objects that the `params` of a call name. Without the objects lock their ids may be stale. */
void objects_find_links(struct links *links, const struct record *record, const struct api_function *function,
                        uint64_t params);

/* Needs the objects lock, and is only for objects that no setter overwrites. NULL if there is none. */
const struct object_step *object_first_step(const struct object *object);
