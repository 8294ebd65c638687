/* Storage for objects: an index in private memory, and each object's steps in a block of the trace.
 * When it is full the oldest descriptors give way. Everything needs the objects lock unless it says otherwise. */
#pragma once

#include "common/format.h"
#include "shim/lock.h"

struct object {
    _Alignas(CACHE_PAIR) uint64_t handle; /* 0 once destroyed */
    uint32_t kind;
    uint32_t id;   /* its index, and how often that has been used; 0 when free */
    uint32_t next; /* in a hash chain or a free list, as index + 1 */
    uint32_t holders;
    uint32_t variety; /* the key of the call that made it, such as a backend descriptor's type */
    uint16_t used, uses_of_index;
    uint16_t hot_step; /* the offset of the step that was last overwritten */
    uint8_t size_class;
    bool lasting;     /* a handle, stream, module or kernel, which is evicted last */
    struct lock lock; /* guards the steps, which a setter may overwrite without the objects lock */
    struct object_block *block;
    uint64_t latest_start; /* of any step */
};

bool store_start(void);

/* Needs no lock. Without it the answer may be stale or a false miss, and must be checked under the object's own. */
struct object *store_find(uint64_t handle, uint32_t kind);
struct object *store_by_id(uint32_t id);
/* Iterates over all objects, destroyed ones too; start with NULL. */
struct object *store_after(const struct object *previous);

/* A live object with no steps, or NULL. It replaces any that had the same handle. */
struct object *store_add(uint64_t handle, uint32_t kind, size_t expected_size);

/* The handle is no longer valid. The steps stay while other objects link to them. */
void store_retire(struct object *object);

/* Adds a step, replacing one with the same key. If there is no room, the whole object is forgotten. */
void store_put_step(struct object *object, const struct object_step *head, const struct object_link *links,
                    const struct record *record);

static inline uint8_t *object_steps(const struct object *object) {
    return (uint8_t *)(object->block + 1);
}
