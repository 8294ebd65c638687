#include "shim/objects.h"

#include "common/format/object_change.h"
#include "shim/driver.h"
#include "shim/lane.h"
#include "shim/object_store.h"
#include "shim/process.h"
#include "shim/trace_file.h"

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

/* Adds a step without links, where there is room. */
ALWAYS_INLINE bool append_step(struct object *object, const struct edit *edit) {
    size_t size = sizeof(struct object_step) + edit->record->size;
    if (UNLIKELY(sizeof *object->block + object->used + size > object_block_size(object->size_class)))
        return false;
    struct object_step *step = (void *)(object_steps(object) + object->used);
    *step = (struct object_step){.key = edit->key, .size = (uint16_t)size, .start = edit->start};
    copy_usual_record(step + 1, edit->record, edit->record->size, USUAL_RECORD_SIZE);
    object->latest_start = edit->start;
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
    bool out_of_order = edit->start < object->latest_start + (place < object->latest_place);
    if (UNLIKELY(out_of_order || step->size != sizeof *step + links_size + edit->record->size ||
                 step->link_count != edit->link_count ||
                 (links_size && memcmp(step_links(step), edit->links, links_size) != 0)))
        return false;
    object->latest_start = step->start = edit->start;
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

/* For a setter, and for asking a module once more for a kernel that it has given before. */
ALWAYS_INLINE bool try_in_place(const struct record *record, const struct api_function *function, uint64_t start) {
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

struct change {
    const struct record *record;
    const struct api_function *function;
    struct object_step step;
    struct links links;
    int device;
};

static void change_object(const struct change *change, struct object_change what) {
    struct object *object = what.kind == CHANGE_CREATE ? NULL : store_find(what.handle, what.object_kind);
    if (what.kind == CHANGE_DESTROY) {
        if (object)
            store_retire(object);
        return;
    }
    if (!object) {
        size_t expected_size = change->function->key == API_NONE ? 0 : KEYED_OBJECT_SIZE;
        if (what.kind == CHANGE_SET_IF_KNOWN || !(object = store_add(what.handle, what.object_kind, expected_size)))
            return;
        store_list(object, what.handle);
    }
    if (what.kind == CHANGE_CREATE) {
        const struct api_function *function = change->function;
        object->lasting = function->family == API_CUDA || (function->flags & API_BOUND);
        object->block->device = (int16_t)change->device;
        if (function->key != API_NONE)
            object->variety = 1 + (uint32_t)record_word(change->record, &function->params[function->key]);
    }
    store_put_step(object, &change->step, change->links.list, change->record);
}

OUT_OF_LINE static void change_objects(const struct record *record, const struct api_function *function,
                                       uint64_t start) {
    struct change change;
    change.record = record;
    change.function = function;
    change.device = (function->flags & API_BOUND) && record->status == 0 ? driver_current_device() : -1;
    if (!lock_objects())
        return;
    objects_find_links(&change.links, record, function, linked_params(function));
    size_t size = sizeof change.step + change.links.count * sizeof *change.links.list + record->size;
    change.step = (struct object_step){record_step_key(record, function), (uint16_t)size, change.links.count, start};
    struct object_changes changes = object_changes_of(record, function);
    for (struct object_change what; object_changes_next(&changes, &what);)
        change_object(&change, what);
    lock_release(&process->objects_lock);
}

HOT void objects_apply(const struct record *record, const struct api_function *function, uint64_t start) {
    if (!try_in_place(record, function, start))
        change_objects(record, function, start);
}

/* ---- The simplest changes, which the slot describes ---- */

HOT void objects_set(struct object *foreseen, const struct record *record, const struct slot *slot, uint64_t start) {
    struct edit edit = {.handle = record_raw_word(record, sizeof *record),
                        .start = start,
                        .record = record,
                        .key = step_key(slot->function_id, slot_key(record, slot))};
    if (UNLIKELY(!edit_in_place(foreseen, &edit)))
        change_objects(record, slot->function, start);
}

HOT void objects_create(uint64_t handle, const struct record *record, const struct slot *slot, uint64_t start) {
    if (!lock_objects())
        return;
    uint32_t key = slot_key(record, slot);
    size_t expected_size = slot->key_place ? KEYED_OBJECT_SIZE : sizeof(struct object_step) + record->size;
    struct object *object = store_add(handle, slot->subject_kind, expected_size);
    if (LIKELY(object)) {
        object->variety = slot->key_place ? 1 + key : 0;
        append_step(object, &(struct edit){.start = start, .record = record, .key = step_key(slot->function_id, key)});
        store_list(object, handle);
    }
    lock_release(&process->objects_lock);
}

/* cuDNN asks for a kernel's function before each launch. The answer is old news until something is unloaded. */
HOT void objects_derive(uint64_t handle, const struct record *record, const struct slot *slot, uint64_t start) {
    uint64_t source = record_raw_word(record, slot->places[1]);
    struct object *object = store_find(handle, slot->subject_kind);
    if (LIKELY(object && source && __atomic_load_n(&object->source, __ATOMIC_RELAXED) == source &&
               __atomic_load_n(&object->source_era, __ATOMIC_RELAXED) == store_era()))
        return;
    objects_apply(record, slot->function, start);
    if (!lock_take(&process->objects_lock))
        return;
    if ((object = store_find(handle, slot->subject_kind))) {
        __atomic_store_n(&object->source, source, __ATOMIC_RELAXED);
        __atomic_store_n(&object->source_era, store_era(), __ATOMIC_RELAXED);
    }
    lock_release(&process->objects_lock);
}

HOT void objects_destroy(const struct record *record, const struct slot *slot) {
    if (!lock_objects())
        return;
    struct object *object = store_find(record_raw_word(record, sizeof *record), slot->subject_kind);
    if (LIKELY(object))
        store_retire(object);
    lock_release(&process->objects_lock);
}

/* ---- Questions ---- */

uint32_t objects_variety(const struct record *record, const struct api_function *function) {
    struct handle_list handles = {0};
    if (function->objects)
        handles = record_handles(record, function, (unsigned)__builtin_ctzll(function->objects));
    if (!handles.count || !lock_take(&process->objects_lock))
        return 0;
    const struct object *object = store_find(handle_at(handles, 0), handles.kind);
    uint32_t variety = object ? object->variety : 0;
    lock_release(&process->objects_lock);
    return variety;
}

const struct object_step *object_first_step(const struct object *object) {
    const struct object_step *step = object ? step_next(object_steps(object), object->used, &(size_t){0}) : NULL;
    return step && record_is_valid(api, step_record(step), step->size) ? step : NULL;
}

const struct api_function *objects_live_kernel_maker(uint64_t handle) {
    enum { LONGEST_DESCENT = 4 };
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
