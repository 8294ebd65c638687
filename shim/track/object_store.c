#include "shim/track/object_store.h"

#include "common/format/record.h"
#include "shim/os/system.h"
#include "shim/trace/lane.h"
#include "shim/trace/mapping.h"
#include "shim/trace/room.h"

enum { INDEX_BITS = 16, EVICTION_PROBES = 64 };

/* An object keeps its block while it is free, so that reusing it touches no list but this one. */
struct size_class {
    uint32_t count, never_used, hand; /* of blocks */
    uint32_t first_free;              /* an object's index + 1 */
};

HOT_DATA struct store_index store_index;

HOT_DATA static struct {
    uint32_t count, never_used;
    struct size_class classes[OBJECT_CLASSES];
} store;

bool store_start(void) {
    memset(&store, 0, sizeof store);
    for (unsigned i = 0; i < OBJECT_CLASSES; i++) {
        store.classes[i].count = (uint32_t)(layout.regions[REGION_OBJECTS + i].size / object_block_size(i));
        store.count += store.classes[i].count;
    }
    size_t entries = 1;
    while (entries < store.count + store.count / 3)
        entries *= 2;
    store_index.mask = (uint32_t)entries - 1;
    store_index.objects = map_private(store.count * sizeof(struct object) + entries * sizeof(union store_entry));
    if (!store_index.objects)
        return false;
    store_index.entries = (union store_entry *)(store_index.objects + store.count);
    return true;
}

static uint32_t link_to(const struct object *object) {
    return (uint32_t)(object - store_index.objects) + 1;
}

static void set_entry(uint32_t place, union store_entry entry) {
    __atomic_store_n(&store_index.entries[place & store_index.mask].whole, entry.whole, __ATOMIC_RELEASE);
}

/* Later entries move back into the gap, unless that would put them before the place where their search starts. */
ALWAYS_INLINE void remove_entry(const struct object *object) {
    uint32_t gap = store_hash(object->handle), mask = store_index.mask;
    union store_entry entry;
    while ((entry = store_entry_at(gap)).whole && entry.link != link_to(object))
        gap++;
    for (uint32_t place = gap + 1; entry.whole && (entry = store_entry_at(place)).whole; place++) {
        if (((place - entry.hash) & mask) >= ((place - gap) & mask)) {
            set_entry(gap, entry);
            gap = place;
        }
    }
    set_entry(gap, (union store_entry){0});
}

struct object *store_by_id(uint32_t id) {
    uint32_t index = (id & ((1U << INDEX_BITS) - 1)) - 1;
    return index < store.never_used && store_index.objects[index].id == id ? &store_index.objects[index] : NULL;
}

struct object *store_after(const struct object *previous) {
    for (uint32_t index = previous ? link_to(previous) : 0; index < store.never_used; index++)
        if (store_index.objects[index].id)
            return &store_index.objects[index];
    return NULL;
}

/* ---- Letting go ---- */

ALWAYS_INLINE void unlist(struct object *object) {
    if (!object->handle)
        return;
    remove_entry(object);
    if (UNLIKELY(object->lasting))
        __atomic_store_n(&store_index.unload_count, store_index.unload_count + 1, __ATOMIC_RELAXED);
    /* Taking its lock waits for a setter at work; later ones see that the handle has gone. */
    bool locked = lock_take(&object->lock);
    __atomic_store_n(&object->handle, 0, __ATOMIC_RELEASE);
    object->block->destroyed = true;
    if (locked)
        lock_release(&object->lock);
}

/* Puts an object on a list of those to be freed. Its id is cleared at once, so a cycle cannot list it twice. */
static void list_to_free(struct object *object, uint32_t *to_free) {
    __atomic_store_n(&object->id, 0, __ATOMIC_RELAXED);
    object->next = *to_free;
    *to_free = link_to(object);
}

static void drop_links(const struct object_link *links, unsigned count, uint32_t *to_free) {
    for (unsigned i = 0; i < count; i++) {
        struct object *target = store_by_id(links[i].id);
        if (target && target->holders && --target->holders == 0 && !target->handle)
            list_to_free(target, to_free);
    }
}

ALWAYS_INLINE void free_object(struct object *object) {
    struct size_class *blocks = &store.classes[object->size_class];
    object->block->id = 0;
    object->next = blocks->first_free;
    blocks->first_free = link_to(object);
}

/* A loop, not recursion: a chain of links can be longer than a small stack allows. */
static void free_listed(uint32_t to_free) {
    while (to_free) {
        struct object *object = &store_index.objects[to_free - 1];
        const struct object_step *step;
        to_free = object->next;
        for (size_t offset = 0; (step = step_next(object_steps(object), object->used, &offset));)
            drop_links(step_links(step), step->link_count, &to_free);
        free_object(object);
    }
}

ALWAYS_INLINE void forget(struct object *object) {
    uint32_t to_free = 0;
    unlist(object);
    list_to_free(object, &to_free);
    if (UNLIKELY(object->has_links))
        free_listed(to_free);
    else
        free_object(object);
}

HOT void store_retire(struct object *object) {
    if (UNLIKELY(object->holders))
        unlist(object);
    else
        forget(object);
}

/* ---- Making room ---- */

static struct object_block *block_at(unsigned size_class, uint32_t index) {
    return (void *)(region_start(REGION_OBJECTS + size_class) + index * object_block_size(size_class));
}

/* For a class whose blocks are all in use. */
static void evict_one(unsigned size_class, const struct object *spared) {
    struct size_class *blocks = &store.classes[size_class];
    for (unsigned probe = 0; probe < 2 * EVICTION_PROBES; probe++) {
        blocks->hand = (blocks->hand + 1) % blocks->count;
        struct object *victim = store_by_id(block_at(size_class, blocks->hand)->id);
        if (victim && victim != spared && (!victim->lasting || probe >= EVICTION_PROBES)) {
            forget(victim);
            count_loss(LOSS_OBJECTS, 1);
            return;
        }
    }
}

static void assign_block(struct object *object, struct object_block *block, unsigned size_class) {
    __atomic_store_n(&object->block, block, __ATOMIC_RELAXED);
    object->size_class = (uint8_t)size_class;
}

ALWAYS_INLINE struct object *take_freed(struct size_class *blocks) {
    struct object *object = &store_index.objects[blocks->first_free - 1];
    blocks->first_free = object->next;
    return object;
}

static struct object *take_of_class(unsigned size_class) {
    struct size_class *blocks = &store.classes[size_class];
    if (blocks->first_free)
        return take_freed(blocks);
    if (blocks->never_used == blocks->count)
        return NULL;
    struct object *object = &store_index.objects[store.never_used++]; /* there is one for each block */
    assign_block(object, block_at(size_class, blocks->never_used++), size_class);
    room_insist(object->block, object_block_size(size_class));
    return object;
}

COLD static struct object *take_or_evict(unsigned size_class, const struct object *spared) {
    struct object *object = take_of_class(size_class);
    if (!object && size_class + 1 < OBJECT_CLASSES - 1) /* the largest blocks are few, and kept for what needs them */
        object = take_of_class(size_class + 1);
    if (object)
        return object;
    evict_one(size_class, spared);
    return take_of_class(size_class);
}

/* A free object whose block has room for the steps, or NULL. */
ALWAYS_INLINE struct object *take_object(size_t steps_size, const struct object *spared) {
    unsigned smallest = 0;
    while (smallest < OBJECT_CLASSES && sizeof(struct object_block) + steps_size > object_block_size(smallest))
        smallest++;
    if (UNLIKELY(smallest == OBJECT_CLASSES))
        return NULL;
    struct size_class *blocks = &store.classes[smallest];
    return LIKELY(blocks->first_free) ? take_freed(blocks) : take_or_evict(smallest, spared);
}

ALWAYS_INLINE void clear_hints(struct object *object) {
#pragma GCC unroll 16
    for (size_t i = 0; i < STEP_HINTS; i++)
        __atomic_store_n(&object->hints[i], 0, __ATOMIC_RELAXED);
}

HOT struct object *store_add(uint64_t handle, uint32_t kind, size_t expected_size) {
    struct object *object = store_find(handle, kind);
    if (UNLIKELY(object))
        store_retire(object);
    if (UNLIKELY(!handle || !(object = take_object(expected_size, NULL))))
        return NULL;
    __atomic_store_n(&object->id, (uint32_t)++object->uses_of_index << INDEX_BITS | link_to(object), __ATOMIC_RELAXED);
    object->holders = object->subtype = object->used = 0;
    object->lasting = object->has_links = false;
    __atomic_store_n(&object->source, 0, __ATOMIC_RELAXED);
    clear_hints(object);
    *object->block = (struct object_block){.handle = handle, .id = object->id, .kind = kind, .device = -1};
    __atomic_store_n(&object->kind, kind, __ATOMIC_RELAXED);
    return object;
}

HOT void store_list(struct object *object, uint64_t handle) {
    __atomic_store_n(&object->handle, handle, __ATOMIC_RELEASE);
    uint32_t place = store_hash(handle);
    while (store_entry_at(place).whole)
        place++;
    set_entry(place, (union store_entry){.hash = store_hash(handle), .link = (uint16_t)link_to(object)});
}

/* ---- Steps ---- */

static void rebuild_hints(struct object *object) {
    const struct object_step *step;
    clear_hints(object);
    for (size_t offset = 0; (step = step_next(object_steps(object), object->used, &offset));)
        __atomic_store_n(step_hint(object, step->key), offset - step->size + 1, __ATOMIC_RELAXED);
}

HOT OUT_OF_LINE struct object_step *object_search_steps(const struct object *object, uint32_t key) {
    struct object_step *step;
    for (size_t offset = 0; (step = (void *)step_next(object_steps(object), object->used, &offset));)
        if (step->key == key)
            return step;
    return NULL;
}

static void remove_step(struct object *object, uint32_t key, uint32_t *to_free) {
    struct object_step *step = object_search_steps(object, key);
    if (!step)
        return;
    size_t size = step->size, end = (size_t)((uint8_t *)step - object_steps(object)) + size;
    drop_links(step_links(step), step->link_count, to_free);
    memmove(step, object_steps(object) + end, object->used - end);
    object->block->used = object->used -= size;
    rebuild_hints(object);
}

/* Swaps blocks with a free object, if its own is too small. */
static bool grow(struct object *object, size_t steps_size) {
    struct object_block *old = object->block;
    unsigned old_class = object->size_class;
    if (sizeof *old + steps_size <= object_block_size(old_class))
        return true;
    struct object *spare = take_object(steps_size, object);
    if (!spare)
        return false;
    memcpy(spare->block, old, sizeof *old + object->used);
    assign_block(object, spare->block, spare->size_class);
    assign_block(spare, old, old_class);
    free_object(spare);
    return true;
}

HOT void store_put_step(struct object *object, const struct object_step *head, const struct object_link *links,
                        const struct record *record) {
    uint32_t to_free = 0;
    bool stored = false;
    if (lock_take(&object->lock)) {
        /* The new links are counted first, so that what the old step also linked to survives. */
        for (unsigned i = 0; i < head->link_count; i++) {
            struct object *target = store_by_id(links[i].id);
            if (target)
                target->holders++;
        }
        remove_step(object, head->key, &to_free);
        free_listed(to_free);
        if ((stored = grow(object, (size_t)object->used + head->size))) {
            struct object_step *step = (void *)(object_steps(object) + object->used);
            *step = *head;
            object->latest_start = head->start;
            if (head->link_count)
                memcpy(step + 1, links, head->link_count * sizeof *links);
            copy_record((void *)step_record(step), record, record->size);
            object->has_links |= head->link_count != 0;
            object_count_step(object, head->key, head->size);
        } else {
            to_free = 0;
            drop_links(links, head->link_count, &to_free);
            free_listed(to_free);
        }
        lock_release(&object->lock);
    }
    if (!stored) {
        forget(object);
        count_loss(LOSS_OBJECTS, 1);
    }
}
