/* The calls and objects of a pack. */
#include "common/base/varint.h"
#include "common/format/fold.h"
#include "decoder/base/output.h"
#include "decoder/pack/pack.h"
#include "decoder/read/chunks.h"

#include <zstd.h>

enum { COMPRESSION_LEVEL = 12, DEEPEST_OBJECT = 16 };

struct handles {
    uint64_t *values;
    size_t count;
};

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void drop_repeats(struct handles *handles) {
    size_t kept = 0;
    sort_array(handles->values, handles->count, sizeof *handles->values, by_value);
    for (size_t i = 0; i < handles->count; i++)
        if (!kept || handles->values[i] != handles->values[kept - 1])
            handles->values[kept++] = handles->values[i];
    handles->count = kept;
}

static void collect_handles(struct handles *handles, const struct record *record, const struct api_table *api) {
    const struct api_function *function = &api->functions[record->function];
    for (uint64_t params = function->objects; params;) {
        struct handle_list list = record_handles(record, function, take_bit(&params));
        for (size_t i = 0; i < list.count; i++)
            APPEND(handles->values, handles->count) = handle_at(list, i);
    }
}

/* ---- Chunks ---- */

static size_t append_compressed(struct buffer *out, const struct buffer *plain) {
    static ZSTD_CCtx *context;
    size_t room = ZSTD_compressBound(plain->size);
    void *into = buffer_extend(out, room);
    if (!context && !(context = ZSTD_createCCtx()))
        fail("out of memory");
    size_t size = ZSTD_compressCCtx(context, into, room, plain->bytes, plain->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        fail("cannot compress: %s", ZSTD_getErrorName(size));
    out->size -= room - size;
    return size;
}

static size_t append_records(struct buffer *out, const struct buffer *records, size_t count) {
    static uint8_t bytes[FOLD_MAX_SIZE];
    static struct fold_space space;
    size_t size = fold_records(bytes, records->bytes, records->size, count, &space);
    return append_compressed(out, &(struct buffer){.bytes = bytes, .size = size});
}

static void append_varint(struct buffer *out, uint64_t value) {
    uint8_t bytes[VARINT_MAX];
    buffer_append(out, bytes, (size_t)(varint_put(bytes, value) - bytes));
}

static int by_position(const void *left, const void *right) {
    return COMPARE(((const struct timed_record *)left)->record, ((const struct timed_record *)right)->record);
}

/* In the order in which they were written, the times take just the room that they took before. */
static void pack_chunk(struct packing *packing, const struct chunk *chunk, struct handles *handles) {
    struct chunk_calls calls;
    struct buffer records = {0}, times = {0}, payload = {0};
    struct frame frame = chunk->frame;
    uint64_t previous = frame.base_ticks;
    chunk_decode(&calls, chunk, &packing->trace->file);
    sort_array(calls.calls, calls.count, sizeof *calls.calls, by_position);
    for (size_t i = 0; i < calls.count; i++) {
        const struct timed_record *call = &calls.calls[i];
        struct arena mark = scratch;
        scrub_record(&packing->scrubber, call->record, &records);
        collect_handles(handles, call->record, packing->scrubber.api);
        append_varint(&times, zigzag(call->start - previous));
        if (call->record->flags & RECORD_TIMED)
            append_varint(&times, call->duration);
        previous = call->start;
        arena_rewind(&scratch, mark);
    }
    packing->header.losses[LOSS_DROPPED_CALLS] += frame.calls - min_u64(frame.calls, calls.count);
    frame.calls = (uint32_t)calls.count;
    buffer_extend(&payload, sizeof frame);
    frame.packed_records = (uint32_t)append_records(&payload, &records, frame.calls);
    append_compressed(&payload, &times);
    memcpy(payload.bytes, &frame, sizeof frame);
    pack_entry(packing, RING_FRAMES, packing->header.rings[RING_FRAMES].next, payload.bytes, payload.size);
    drop_repeats(handles);
    chunk_calls_free(&calls);
    free(records.bytes);
    free(times.bytes);
    free(payload.bytes);
}

static int by_last_call(const void *left, const void *right) {
    const struct frame *a = &((const struct chunk *)left)->frame, *b = &((const struct chunk *)right)->frame;
    return a->last_ticks != b->last_ticks ? COMPARE(a->last_ticks, b->last_ticks) : COMPARE(a->serial, b->serial);
}

/* Each lane keeps its newest chunk, as in the ring itself: that is how a reader learns what came before it. */
static void pack_chunks(struct packing *packing, struct handles *handles) {
    struct chunk_index index;
    uint64_t kept = 0, lanes_seen = 0;
    chunk_index_read(&index, &packing->trace->file);
    sort_array(index.chunks, index.count, sizeof *index.chunks, by_last_call);
    for (size_t i = index.count; i-- > 0;) {
        const struct chunk *chunk = &index.chunks[i];
        uint64_t lane = 1ULL << chunk->frame.lane % TRACE_MAX_LANES;
        if (kept < packing->options->last || !(lanes_seen & lane)) {
            pack_chunk(packing, chunk, handles);
            kept += chunk->frame.calls;
        }
        lanes_seen |= lane;
    }
    packing->header.losses[LOSS_OVERWRITTEN_CALLS] += index.calls - kept;
    pack_ring_end(packing, RING_FRAMES, packing->header.rings[RING_FRAMES].next, index.damaged);
    chunk_index_free(&index);
}

/* ---- Calls in flight ---- */

static void pack_open_calls(struct packing *packing, struct handles *handles) {
    const struct call_list *open = &packing->trace->open_calls;
    struct thread_slot *slot = NULL;
    for (size_t i = 0; i < open->count; i++) {
        const struct call *call = &open->calls[i];
        struct buffer record = {0};
        if (!slot || slot->tid != call->record->tid)
            slot = buffer_extend(&packing->regions[REGION_THREADS], sizeof *slot);
        slot->tid = call->record->tid;
        slot->depth = call->record->depth + 1U;
        slot->calls[call->record->depth].start = call->start == UNKNOWN_START ? 0 : call->start;
        scrub_record(&packing->scrubber, call->record, &record);
        memcpy(slot->calls[call->record->depth].record, record.bytes, record.size);
        collect_handles(handles, call->record, packing->scrubber.api);
        free(record.bytes);
    }
    drop_repeats(handles);
}

/* ---- Objects ---- */

// NOLINTNEXTLINE(misc-no-recursion)
static void want_object(const struct object_set *set, const struct object *object, bool *wanted, unsigned depth) {
    if (!object || wanted[object - set->objects] || depth > DEEPEST_OBJECT)
        return;
    wanted[object - set->objects] = true;
    for (size_t i = 0; i < object->step_count; i++)
        for (size_t link = 0; link < object->steps[i].link_count; link++)
            want_object(set, set->find(set, object->steps[i].links[link].id), wanted, depth + 1);
}

static void pack_object_class(struct packing *packing, unsigned size_class, const bool *wanted) {
    const struct object_set *set = trace_live_objects(packing->trace);
    unsigned region = REGION_OBJECTS + size_class;
    size_t size = packing->trace->file.header.regions[region].size, step = object_block_size(size_class);
    uint8_t *blocks = allocate(size);
    trace_file_read(&packing->trace->file, region, 0, blocks, size);
    for (size_t at = 0; at + step <= size; at += step) {
        const struct object *object = set->find(set, ((const struct object_block *)(blocks + at))->id);
        if (object && wanted[object - set->objects] &&
            scrub_object(&packing->scrubber, blocks + at, step, &packing->regions[region]))
            buffer_align(&packing->regions[region], step);
    }
    free(blocks);
}

static void pack_objects(struct packing *packing, const struct handles *handles) {
    const struct object_set *set = trace_live_objects(packing->trace);
    bool *wanted = allocate(set->count * sizeof *wanted);
    for (size_t i = 0; i < set->count; i++)
        if (packing->options->last == UINT64_MAX ||
            (handles->count &&
             bsearch(&set->objects[i].handle, handles->values, handles->count, sizeof(uint64_t), by_value)))
            want_object(set, &set->objects[i], wanted, 0);
    for (unsigned size_class = 0; size_class < OBJECT_CLASSES; size_class++)
        pack_object_class(packing, size_class, wanted);
    free(wanted);
}

void pack_calls(struct packing *packing) {
    struct handles handles = {0};
    pack_chunks(packing, &handles);
    pack_open_calls(packing, &handles);
    pack_objects(packing, &handles);
    free(handles.values);
}
