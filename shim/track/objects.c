#include "shim/track/objects.h"

#include "common/format/object_change.h"
#include "shim/os/process.h"
#include "shim/trace/clock.h"
#include "shim/trace/lane.h"
#include "shim/trace/mapping.h"
#include "shim/track/object_store.h"

enum { KEYED_OBJECT_SIZE = 400 /* an object of attributes gets several at once */, USUAL_RECORD_SIZE = 64 };

bool objects_start(void) {
    return store_start();
}

HOT void objects_find_links(struct links *links, const struct record *record, const struct api_function *function,
                            uint64_t params) {
    links->count = 0;
    while (params) {
        unsigned index = take_bit(&params);
        struct handle_list handles = record_handles(record, function, index);
        for (size_t i = 0; i < handles.count && links->count < MAX_LINKS; i++) {
            const struct object *object = store_find(handle_at(handles, i), handles.kind);
            if (object)
                links->list[links->count++] =
                    (struct object_link){(uint16_t)index, (uint16_t)i, __atomic_load_n(&object->id, __ATOMIC_RELAXED)};
        }
    }
}

/* ---- Changes that touch one object alone, and need only its own lock ---- */

struct edit {
    uint64_t handle, start;
    const struct record *record;
    const struct object_link *links;
    uint16_t link_count;
    uint32_t key;
};

ALWAYS_INLINE struct object_step *step_with_key(struct object *object, uint32_t key) {
    size_t hint = *step_hint(object, key);
    struct object_step *step = hint ? (void *)(object_steps(object) + hint - 1) : NULL;
    return !step || LIKELY(step->key == key) ? step : object_search_steps(object, key);
}

/* A call that read no clock comes just after the object's latest step. */
ALWAYS_INLINE uint64_t step_start(const struct object *object, const struct edit *edit) {
    return edit->start != NO_START ? edit->start : __atomic_load_n(&object->latest_start, __ATOMIC_RELAXED) + 1;
}

ALWAYS_INLINE size_t step_size(const struct edit *edit) {
    return sizeof(struct object_step) + edit->link_count * sizeof *edit->links + edit->record->size;
}

/* Adds a step without links, where there is room. */
ALWAYS_INLINE bool append_step(struct object *object, const struct edit *edit) {
    size_t size = step_size(edit);
    if (UNLIKELY(sizeof *object->block + object->used + size > object_block_size(object->size_class)))
        return false;
    struct object_step *step = (void *)(object_steps(object) + object->used);
    *step = (struct object_step){.key = edit->key, .size = (uint16_t)size, .start = step_start(object, edit)};
    copy_usual_record(step + 1, edit->record, edit->record->size, USUAL_RECORD_SIZE);
    __atomic_store_n(&object->latest_start, step->start, __ATOMIC_RELAXED);
    object_count_step(object, edit->key, size);
    return true;
}

/* Overwrites a step with one of the same size and links, or adds one. */
ALWAYS_INLINE bool edit_locked(struct object *object, const struct edit *edit) {
    size_t links_size = edit->link_count * sizeof *edit->links;
    struct object_step *step = step_with_key(object, edit->key);
    if (!step)
        return !links_size && append_step(object, edit);
    size_t place = (size_t)((uint8_t *)step - object_steps(object));
    /* Steps of one tick are ordered by their place, so this one must not lie before the latest. */
    uint64_t start = step_start(object, edit);
    bool out_of_order = start < object->latest_start + (place < object->latest_place);
    if (UNLIKELY(out_of_order || step->size != step_size(edit) || step->link_count != edit->link_count ||
                 (links_size && memcmp(step_links(step), edit->links, links_size) != 0)))
        return false;
    __atomic_store_n(&object->latest_start, step->start = start, __ATOMIC_RELAXED);
    object->latest_place = (uint16_t)place;
    copy_usual_record((uint8_t *)(step + 1) + links_size, edit->record, edit->record->size, USUAL_RECORD_SIZE);
    return true;
}

ALWAYS_INLINE bool edit_in_place(struct object *object, const struct edit *edit) {
    if (UNLIKELY(!object || !lock_try(&object->lock)))
        return false;
    bool done = __atomic_load_n(&object->handle, __ATOMIC_ACQUIRE) == edit->handle && edit_locked(object, edit);
    lock_release(&object->lock);
    return done;
}

HOT bool objects_apply_in_place(const struct record *record, const struct api_function *function, uint64_t start) {
    const struct api_param *first = function->params;
    bool asks_again = function->family == API_CUDA && (first->flags & API_CREATES) && function->objects != 1;
    if (function->changes != 1 || !(asks_again || (first->flags & API_SETS)) || record->status)
        return false;
    struct handle_list subject = record_handles(record, function, 0);
    struct links links;
    objects_find_links(&links, record, function, function->objects & ~1ULL);
    if (!subject.count || (asks_again && !links.count))
        return false;
    struct edit edit = {
        handle_at(subject, 0), start, record, links.list, links.count, record_step_key(record, function)};
    return edit_in_place(store_find(edit.handle, subject.kind), &edit);
}

/* ---- All other changes ---- */

/* For a change, which is lost if the lock cannot be had. */
ALWAYS_INLINE bool lock_objects(void) {
    if (LIKELY(lock_take(&process->objects_lock)))
        return true;
    count_loss(LOSS_OBJECTS, 1);
    return false;
}

/* What only an object's creation says of it. */
struct creation {
    uint32_t subtype;
    int device;
    bool lasting;
};

ALWAYS_INLINE void put_step(struct object *object, const struct edit *edit) {
    struct object_step head = {edit->key, (uint16_t)step_size(edit), edit->link_count, step_start(object, edit)};
    store_put_step(object, &head, edit->links, edit->record);
}

ALWAYS_INLINE void start_object(struct object_change change, const struct edit *edit, struct creation creation) {
    size_t expected_size = max_u64(step_size(edit), creation.subtype ? KEYED_OBJECT_SIZE : 0);
    struct object *object = store_add(change.handle, change.object_kind, expected_size);
    if (UNLIKELY(!object)) {
        count_loss(LOSS_OBJECTS, 1);
        return;
    }
    if (change.kind == CHANGE_CREATE) {
        object->subtype = creation.subtype;
        object->lasting = creation.lasting;
        object->block->device = (int16_t)creation.device;
    }
    bool appended = !edit->link_count && append_step(object, edit);
    store_list(object, change.handle);
    if (!appended)
        put_step(object, edit);
}

/* Needs the objects lock. */
ALWAYS_INLINE void change_object(struct object_change change, const struct edit *edit, struct creation creation) {
    struct object *object = change.kind == CHANGE_CREATE ? NULL : store_find(change.handle, change.object_kind);
    if (object && change.kind == CHANGE_DESTROY)
        store_retire(object);
    else if (object)
        put_step(object, edit);
    else if (change.kind == CHANGE_CREATE || change.kind == CHANGE_SET)
        start_object(change, edit, creation);
}

OUT_OF_LINE void objects_apply(const struct record *record, const struct api_function *function, uint64_t start,
                               int device) {
    struct creation creation = {.device = device};
    creation.lasting = function->family == API_CUDA || (function->flags & API_BOUND);
    if (function->key != API_NONE)
        creation.subtype = 1 + (uint32_t)record_word(record, &function->params[function->key]);
    if (!lock_objects())
        return;
    struct links links;
    objects_find_links(&links, record, function, linked_params(function));
    struct edit edit = {0, start, record, links.list, links.count, record_step_key(record, function)};
    struct object_changes changes = object_changes_of(record, function);
    for (struct object_change change; object_changes_next(&changes, &change);)
        change_object(change, &edit, creation);
    lock_release(&process->objects_lock);
}

/* ---- The simplest changes, which the slot describes ---- */

ALWAYS_INLINE struct edit simple_edit(uint64_t handle, const struct record *record, const struct slot *slot,
                                      uint64_t start) {
    uint32_t key = step_key(slot->function_id, slot_key(record, slot));
    return (struct edit){.handle = handle, .start = start, .record = record, .key = key};
}

ALWAYS_INLINE void change_simply(enum change_kind kind, struct edit edit, const struct slot *slot) {
    if (UNLIKELY(!edit.handle) || !lock_objects())
        return;
    struct creation creation = {.device = NO_DEVICE, .subtype = slot->key_place ? 1 + slot_key(edit.record, slot) : 0};
    change_object((struct object_change){kind, edit.handle, slot->subject_kind}, &edit, creation);
    lock_release(&process->objects_lock);
}

HOT void objects_set(struct object *prefetched, const struct record *record, const struct slot *slot, uint64_t start) {
    struct edit edit = simple_edit(record_raw_word(record, sizeof *record), record, slot, start);
    if (UNLIKELY(!edit_in_place(prefetched, &edit)))
        objects_apply(record, slot->function, start, NO_DEVICE);
}

HOT void objects_create(uint64_t handle, const struct record *record, const struct slot *slot, uint64_t start) {
    change_simply(CHANGE_CREATE, simple_edit(handle, record, slot, start), slot);
}

HOT void objects_destroy(const struct record *record, const struct slot *slot) {
    change_simply(CHANGE_DESTROY, simple_edit(record_raw_word(record, sizeof *record), record, slot, 0), slot);
}

/* cuDNN asks for a kernel's function before each launch. The answer is old news until something is unloaded. */
HOT void objects_derive(uint64_t handle, const struct record *record, const struct slot *slot, uint64_t start) {
    uint64_t source = record_raw_word(record, slot->places[1]);
    struct object *object = store_find(handle, slot->subject_kind);
    if (LIKELY(object && source && __atomic_load_n(&object->source, __ATOMIC_RELAXED) == source &&
               __atomic_load_n(&object->source_unloads, __ATOMIC_RELAXED) == store_unload_count()))
        return;
    if (!objects_apply_in_place(record, slot->function, start))
        objects_apply(record, slot->function, start, NO_DEVICE);
    if (!lock_take(&process->objects_lock))
        return;
    if ((object = store_find(handle, slot->subject_kind))) {
        __atomic_store_n(&object->source, source, __ATOMIC_RELAXED);
        __atomic_store_n(&object->source_unloads, store_unload_count(), __ATOMIC_RELAXED);
    }
    lock_release(&process->objects_lock);
}

/* ---- Questions ---- */

enum { LONGEST_DESCENT = 4 };

uint32_t objects_subtype(const struct record *record, const struct api_function *function) {
    struct handle_list handles = {0};
    if (function->objects)
        handles = record_handles(record, function, (unsigned)__builtin_ctzll(function->objects));
    if (!handles.count || !lock_take(&process->objects_lock))
        return 0;
    const struct object *object = store_find(handle_at(handles, 0), handles.kind);
    uint32_t subtype = object ? object->subtype : 0;
    lock_release(&process->objects_lock);
    return subtype;
}

const struct object_step *object_first_step(const struct object *object) {
    const struct object_step *step = object ? step_next(object_steps(object), object->used, &(size_t){0}) : NULL;
    return step && record_is_valid(api, step_record(step), step->size) ? step : NULL;
}

const struct api_function *objects_live_kernel_maker(uint64_t handle) {
    if (!lock_take(&process->objects_lock))
        return NULL;
    const struct object *object = store_find(handle, api_kind("CUfunction"));
    const struct object_step *step = object_first_step(object);
    const struct api_function *maker = step ? &api->functions[step_record(step)->function] : NULL;
    for (unsigned level = 0; maker && step->link_count && level < LONGEST_DESCENT; level++) {
        object = store_by_id(step_links(step)[0].id);
        if (!(step = object_first_step(object)) || !object->handle)
            maker = NULL;
    }
    lock_release(&process->objects_lock);
    return maker;
}

/* A function that was made from a kernel has that kernel's name. */
void objects_kernel_name(uint64_t handle, char *name, size_t size) {
    *name = '\0';
    if (!lock_take(&process->objects_lock))
        return;
    const struct object_step *step = object_first_step(store_find(handle, api_kind("CUfunction")));
    for (unsigned level = 0; step && level < LONGEST_DESCENT; level++) {
        const struct api_function *maker = &api->functions[step_record(step)->function];
        unsigned index = api_param_index(maker, "name");
        const struct blob *blob = index == API_NONE ? NULL : record_blob(step_record(step), maker, index);
        if (blob)
            *(char *)mempcpy(name, blob_bytes(blob), min_u64(blob->size, size - 1)) = '\0';
        step = !blob && step->link_count ? object_first_step(store_by_id(step_links(step)[0].id)) : NULL;
    }
    lock_release(&process->objects_lock);
}
