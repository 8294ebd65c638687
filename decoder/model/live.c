/* The parts of a trace that show the process as it is now, or as it ended: its objects and its calls in flight. */
#include "decoder/model/trace.h"

const struct object_set *trace_live_objects(const struct trace *shared) {
    struct trace *trace = (struct trace *)shared; /* loading changes nothing that a caller could see */
    if (trace->live_objects)
        return trace->live_objects;
    trace->live_objects = arena_allocate(&trace->arena, sizeof *trace->live_objects);
    for (unsigned size_class = 0; size_class < OBJECT_CLASSES; size_class++) {
        size_t size = trace->file.header.regions[REGION_OBJECTS + size_class].size,
               step = object_block_size(size_class);
        uint8_t *blocks = allocate(size);
        trace_file_read(&trace->file, REGION_OBJECTS + size_class, 0, blocks, size);
        for (size_t at = 0; at + step <= size; at += step) {
            const struct object_block *block = (const void *)(blocks + at);
            size_t used = min_u64(sizeof *block + block->used, step);
            if (block->id)
                object_set_add(trace->live_objects, trace, arena_copy(&trace->arena, block, used), used);
        }
        free(blocks);
    }
    object_set_finish(trace->live_objects);
    return trace->live_objects;
}

static const struct object *unchanged_since(const struct object_set *set, uint64_t handle, uint32_t kind,
                                            uint64_t start) {
    for (const struct object *object = set->objects; object && object < set->objects + set->count; object++)
        if (object->handle == handle && object->kind == kind && !object->destroyed)
            return object->step_count && object->steps[object->step_count - 1].start <= start ? object : NULL;
    return NULL;
}

void trace_link_live_objects(const struct trace *trace, struct call *call) {
    enum { MOST_LINKS = 64 };
    struct object_link links[MOST_LINKS];
    if (!call->function->objects)
        return;
    call->objects = trace_live_objects(trace);
    call->link_count = 0;
    for (uint64_t params = call->function->objects; params;) {
        unsigned index = take_bit(&params);
        struct handle_list handles = record_handles(call->record, call->function, index);
        for (size_t i = 0; i < min_u64(handles.count, MOST_LINKS) && call->link_count < MOST_LINKS; i++) {
            const struct object *object =
                unchanged_since(call->objects, handle_at(handles, i), handles.kind, call->start);
            if (object)
                links[call->link_count++] = (struct object_link){(uint16_t)index, (uint16_t)i, object->id};
        }
    }
    call->links = arena_copy(&((struct trace *)trace)->arena, links, call->link_count * sizeof *links);
}

/* A quiet call leaves just its registers behind. */
static void pack_words(struct record *record, const struct api_function *function) {
    uint64_t words[(sizeof((struct open_call *)0)->record - sizeof *record) / 8];
    memcpy(words, record + 1, sizeof words);
    for (unsigned i = 0; i < function->param_count; i++)
        memcpy((uint8_t *)record + function->params[i].offset, &words[i], function->params[i].width);
    record->size = function->fixed_size;
}

static void add_open_call(struct trace *trace, const struct thread_slot *slot, unsigned depth) {
    const struct open_call *open = &slot->calls[depth];
    struct record *record = arena_copy(&trace->arena, open->record, sizeof open->record);
    if ((record->flags & RECORD_WORDS) && record->function < trace->file.api->count)
        pack_words(record, &trace->file.api->functions[record->function]);
    record->flags = RECORD_UNRETURNED;
    record->status = 0;
    record->tid = slot->tid;
    record->depth = (uint8_t)depth;
    if (!record_is_valid(trace->file.api, record, sizeof open->record))
        return;
    struct call call = call_from_record(trace, record, open->start ? open->start : UNKNOWN_START);
    trace_link_live_objects(trace, &call);
    APPEND(trace->open_calls.calls, trace->open_calls.count) = call;
}

void trace_read_open_calls(struct trace *trace) {
    enum { MOST_THREADS = 1024 };
    size_t count = min_u64(trace->file.header.regions[REGION_THREADS].size / sizeof(struct thread_slot), MOST_THREADS);
    struct thread_slot *slots = allocate(count * sizeof *slots);
    trace_file_read(&trace->file, REGION_THREADS, 0, slots, count * sizeof *slots);
    free(trace->open_calls.calls);
    trace->open_calls = (struct call_list){0};
    for (const struct thread_slot *slot = slots; slot < slots + count; slot++)
        for (unsigned depth = 0; slot->tid && depth < slot->depth && depth < TRACE_MAX_DEPTH; depth++)
            add_open_call(trace, slot, depth);
    free(slots);
}
