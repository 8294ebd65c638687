#include "shim/objects.h"

#include "shim/driver.h"
#include "shim/image.h"
#include "shim/lane.h"
#include "shim/object_store.h"
#include "shim/process.h"
#include "shim/trace_file.h"

enum { MAX_LINKS = 128 };

struct links {
    uint16_t count;
    struct object_link list[MAX_LINKS];
};

bool objects_start(void) {
    return store_start();
}

static void find_links(struct links *links, const struct record *record, const struct api_function *function,
                       uint64_t params) {
    links->count = 0;
    while (params) {
        unsigned index = take_bit(&params);
        struct handle_list handles = record_handles(record, function, index);
        for (size_t i = 0; i < handles.count && links->count < MAX_LINKS; i++) {
            const struct object *object = store_find(handle_at(handles, i), handles.kind);
            if (object)
                links->list[links->count++] = (struct object_link){(uint16_t)index, (uint16_t)i, object->id};
        }
    }
}

/* ---- Following the job ---- */

/* The usual case: a setter repeats on a descriptor with new values. It needs only that descriptor's lock. */
static inline bool overwrite_step(struct object *object, uint64_t handle, const struct record *record,
                                  const struct api_function *function, uint64_t start) {
    if (!object || !lock_try(&object->lock))
        return false;
    bool done = false;
    if (__atomic_load_n(&object->handle, __ATOMIC_ACQUIRE) == handle) {
        uint32_t key = record_step_key(record, function);
        size_t size = sizeof(struct object_step) + record->size;
        struct object_step *step = (void *)(object_steps(object) + object->hot_step);
        if (LIKELY(object->hot_step + size <= object->used && step->key == key)) {
            done = step->size == size;
        } else {
            size_t offset = 0;
            while ((step = (void *)step_next(object_steps(object), object->used, &offset)) && step->key != key)
                continue;
            if ((done = step && step->size == size))
                __atomic_store_n(&object->hot_step, offset - size, __ATOMIC_RELAXED);
        }
        if (done) {
            step->start = start;
            copy_record(step + 1, record, record->size);
        }
    }
    lock_release(&object->lock);
    return done;
}

struct change {
    const struct record *record;
    const struct api_function *function;
    struct object_step step;
    struct links links;
    int device;
};

static void change_object(const struct change *change, unsigned flags, uint64_t handle, uint32_t kind) {
    struct object *object = flags & API_CREATES ? NULL : store_find(handle, kind);
    if (flags & API_DESTROYS) {
        if (object)
            store_retire(object);
        return;
    }
    /* A setter on an object that we have lost starts a partial one. A failed setter's handle may be nonsense. */
    if (!object && (change->record->status || !(object = store_add(handle, kind))))
        return;
    if (flags & API_CREATES) {
        const struct api_function *function = change->function;
        object->lasting = function->family == API_CUDA || (function->flags & API_BOUND);
        object->block->device = (int16_t)change->device;
        if (function->key != API_NONE)
            object->variety = 1 + (uint32_t)record_word(change->record, &function->params[function->key]);
    }
    store_put_step(object, &change->step, change->links.list, change->record);
}

static __attribute__((noinline)) void change_objects(const struct record *record, const struct api_function *function,
                                                     uint64_t start) {
    struct change change;
    change.record = record;
    change.function = function;
    change.device = (function->flags & API_BOUND) && record->status == 0 ? driver_current_device() : -1;
    if (!lock_take(&process->objects_lock)) {
        count_loss(LOSS_OBJECTS, 1);
        return;
    }
    find_links(&change.links, record, function, function->objects & ~function->changes);
    size_t size = sizeof change.step + change.links.count * sizeof *change.links.list + record->size;
    change.step = (struct object_step){record_step_key(record, function), (uint16_t)size, change.links.count, start};
    for (uint64_t params = function->changes; params;) {
        unsigned index = take_bit(&params), flags = function->params[index].flags;
        struct handle_list handles = record_handles(record, function, index);
        /* A failed setter is kept too: some overwrite the descriptor, and the job may have ignored the status. */
        for (size_t i = 0; i < handles.count && (record->status == 0 || (flags & API_SETS)); i++)
            change_object(&change, flags, handle_at(handles, i), handles.kind);
    }
    lock_release(&process->objects_lock);
}

struct object *objects_foresee(uint64_t handle, uint32_t kind) {
    struct object *object = store_find(handle, kind);
    if (object) {
        const uint8_t *step = (const uint8_t *)(__atomic_load_n(&object->block, __ATOMIC_RELAXED) + 1) +
                              __atomic_load_n(&object->hot_step, __ATOMIC_RELAXED);
        __builtin_prefetch(step, 1);
        __builtin_prefetch(step + 63, 1);
    }
    return object;
}

void objects_apply_setter(struct object *foreseen, const struct record *record, const struct api_function *function,
                          uint64_t start) {
    if (!overwrite_step(foreseen, load_unsigned(record + 1, sizeof(uint64_t)), record, function, start))
        change_objects(record, function, start);
}

void objects_apply(const struct record *record, const struct api_function *function, uint64_t start) {
    const struct api_param *first = function->params;
    if (function->objects == 1 && (first->flags & API_SETS))
        objects_apply_setter(store_find(load_unsigned(record + 1, sizeof(uint64_t)), first->kind), record, function,
                             start);
    else
        change_objects(record, function, start);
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

/* Only for objects that no setter overwrites. */
static const struct object_step *first_step(const struct object *object) {
    const struct object_step *step = object ? step_next(object_steps(object), object->used, &(size_t){0}) : NULL;
    return step && record_is_valid(api, step_record(step), step->size) ? step : NULL;
}

const struct api_function *objects_live_kernel_maker(uint64_t handle) {
    enum { LONGEST_DESCENT = 4 };
    if (!lock_take(&process->objects_lock))
        return NULL;
    const struct object *object = store_find(handle, api_kind("CUfunction"));
    const struct object_step *step = first_step(object);
    const struct api_function *maker = step ? &api->functions[step_record(step)->function] : NULL;
    for (unsigned level = 0; maker && step->link_count && level < LONGEST_DESCENT; level++) {
        object = store_by_id(step_links(step)[0].id);
        if (!(step = first_step(object)) || !object->handle)
            maker = NULL;
    }
    lock_release(&process->objects_lock);
    return maker;
}

/* ---- Snapshots ---- */

static void want(struct snapshot *snapshot, const struct object_link *links, size_t count) {
    for (const struct object_link *link = links; link < links + count; link++) {
        size_t i = 0;
        while (i < snapshot->count && snapshot->ids[i] != link->id)
            i++;
        if (i == snapshot->count && i < SNAPSHOT_OBJECTS)
            snapshot->ids[snapshot->count++] = link->id;
    }
}

static void write_object(struct snapshot *snapshot, struct object *object) {
    const struct object_step *step;
    if (!object || !lock_take(&object->lock))
        return;
    note_begin(snapshot->notes, "object");
    note_add_bytes(snapshot->notes, "block", object->block, sizeof *object->block + object->used);
    for (size_t offset = 0; (step = step_next(object_steps(object), object->used, &offset));) {
        const struct record *record = step_record(step);
        want(snapshot, step_links(step), step->link_count);
        if (record_is_valid(api, record, step->size))
            snapshot->digest += record_digest(snapshot->written, record, &api->functions[record->function]);
    }
    lock_release(&object->lock);
}

void note_call(struct note_writer *notes, const char *kind, const struct record *record, uint64_t start) {
    note_begin(notes, kind);
    note_add_int(notes, "start", (int64_t)start);
    note_add_bytes(notes, "record", record, record->size);
}

void snapshot_call(struct snapshot *snapshot, const char *kind, const struct record *record, uint64_t start) {
    const struct api_function *function = &api->functions[record->function];
    note_call(snapshot->notes, kind, record, start);
    if (!function->objects || !lock_take(&process->objects_lock))
        return;
    struct links links;
    find_links(&links, record, function, function->objects);
    note_add_bytes(snapshot->notes, "links", links.list, links.count * sizeof *links.list);
    want(snapshot, links.list, links.count);
    for (; snapshot->written < snapshot->count; snapshot->written++)
        write_object(snapshot, store_by_id(snapshot->ids[snapshot->written]));
    lock_release(&process->objects_lock);
}

void snapshot_contexts(struct snapshot *snapshot) {
    uint32_t kind = api_kind("CUcontext");
    if (!lock_take(&process->objects_lock))
        return;
    for (const struct object *object = NULL; (object = store_after(object));) {
        const struct object_step *step = object->handle && object->kind == kind ? first_step(object) : NULL;
        if (step)
            note_call(snapshot->notes, "context", step_record(step), step->start);
    }
    lock_release(&process->objects_lock);
}

/* The address of the image that a module was loaded from, if that was not read then; else 0. */
static uintptr_t unread_image(uint32_t id) {
    uintptr_t image = 0;
    if (!lock_take(&process->objects_lock))
        return 0;
    const struct object *object = store_by_id(id);
    const struct object_step *step = object && object->lasting && object->handle ? first_step(object) : NULL;
    const struct api_function *function = step ? &api->functions[step_record(step)->function] : NULL;
    for (unsigned i = 0; function && i < function->param_count; i++)
        if (function->params[i].base == API_IMAGE && !record_blob(step_record(step), function, i))
            image = (uintptr_t)record_word(step_record(step), &function->params[i]);
    lock_release(&process->objects_lock);
    return image;
}

void snapshot_images(struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) {
        struct image_targets targets = {0};
        uintptr_t image = unread_image(snapshot->ids[i]);
        if (!image || !image_is_embedded(image))
            continue;
        image_targets_in_memory(image, &targets);
        note_begin(snapshot->notes, "image");
        note_add_int(snapshot->notes, "object", snapshot->ids[i]);
        note_add_int(snapshot->notes, "incomplete", targets.incomplete);
        note_add_bytes(snapshot->notes, "targets", targets.list, targets.count * sizeof *targets.list);
    }
}
