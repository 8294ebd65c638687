#include "decoder/read/chunks.h"

#include "common/base/varint.h"
#include "common/format/fold.h"
#include "common/format/record.h"
#include "decoder/base/memory.h"

#include <zstd.h>

enum { MOST_CHUNKS = 2 * 1024 * 1024 };

/* ---- Decoding ---- */

/* Calls are written as they return, so an outer call follows its inner ones. Records break ties by position. */
static int by_start(const void *left, const void *right) {
    const struct timed_record *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->record, b->record);
}

static void split_records(struct chunk_calls *calls, const struct api_table *api, size_t records_size,
                          size_t times_size, uint64_t start) {
    const uint8_t *times = calls->bytes + records_size, *times_end = times + times_size;
    bool sorted = true;
    size_t offset = 0;
    calls->calls = allocate(min_u64(records_size / sizeof(struct record), times_size) * sizeof *calls->calls);
    while (offset < records_size && record_is_valid(api, calls->bytes + offset, records_size - offset)) {
        const struct record *record = (const void *)(calls->bytes + offset);
        uint64_t step, duration = 0;
        if (!(times = varint_get(times, times_end, &step)) ||
            ((record->flags & RECORD_TIMED) && !(times = varint_get(times, times_end, &duration))))
            break;
        sorted &= !calls->count || start + unzigzag(step) >= start;
        start += unzigzag(step);
        calls->calls[calls->count++] = (struct timed_record){record, start, duration};
        offset += record->size;
    }
    calls->damaged = offset != records_size || times != times_end;
    if (!sorted)
        sort_array(calls->calls, calls->count, sizeof *calls->calls, by_start);
}

static bool unpack(const struct ring_entry *entry, uint8_t *into, size_t *records_size, size_t *times_size) {
    static ZSTD_DCtx *context;
    static uint8_t folded[FOLD_MAX_SIZE];
    static struct fold_space space;
    struct frame frame;
    if (entry->size < sizeof frame || (!context && !(context = ZSTD_createDCtx())))
        return false;
    memcpy(&frame, entry->payload, sizeof frame);
    const uint8_t *packed = entry->payload + sizeof frame;
    size_t packed_size = entry->size - sizeof frame;
    if (frame.packed_records > packed_size)
        return false;
    size_t folded_size = ZSTD_decompressDCtx(context, folded, sizeof folded, packed, frame.packed_records);
    if (ZSTD_isError(folded_size) ||
        (!(*records_size = unfold_records(into, folded, folded_size, frame.calls, &space)) && frame.calls))
        return false;
    *times_size = ZSTD_decompressDCtx(context, into + *records_size, lane_times_size(TRACE_MAX_CHUNK),
                                      packed + frame.packed_records, packed_size - frame.packed_records);
    return !ZSTD_isError(*times_size);
}

void chunk_decode(struct chunk_calls *calls, const struct chunk *chunk, const struct trace_file *file) {
    static uint8_t packed[LARGEST_ENTRY], unpacked[TRACE_MAX_CHUNK + TRACE_MAX_CHUNK / 8];
    size_t records_size = chunk->records_size, times_size = chunk->times_size;
    struct ring_entry entry;
    *calls = (struct chunk_calls){0};
    /* A running job may have put another frame there since it was listed. */
    if (!chunk->raw && !(trace_file_entry(file, RING_FRAMES, chunk->offset, packed, &entry) &&
                         unpack(&entry, unpacked, &records_size, &times_size) &&
                         memcmp(entry.payload, &chunk->frame, sizeof chunk->frame) == 0)) {
        calls->overwritten = trace_file_overwrote(file, RING_FRAMES, chunk->sequence);
        calls->damaged = !calls->overwritten;
        return;
    }
    calls->bytes = copy_bytes(chunk->raw ? chunk->raw : unpacked, records_size + times_size);
    split_records(calls, file->api, records_size, times_size, chunk->frame.base_ticks);
}

void chunk_calls_free(struct chunk_calls *calls) {
    free(calls->bytes);
    free(calls->calls);
}

/* ---- Listing ---- */

static bool describe_raw_chunk(struct chunk *chunk, const struct trace_file *file) {
    struct chunk_calls calls;
    chunk_decode(&calls, chunk, file);
    chunk->frame.calls = (uint32_t)calls.count;
    for (size_t i = 0; i < calls.count; i++)
        chunk->frame.failures += calls.calls[i].record->status != 0;
    if (calls.count) {
        chunk->frame.first_ticks = calls.calls[0].start;
        chunk->frame.last_ticks = calls.calls[calls.count - 1].start;
    }
    chunk_calls_free(&calls);
    return !calls.damaged;
}

/* The start of a lane's header. */
struct lane_state {
    uint64_t used, serial, base_ticks;
};

/* A lane that was never used is all zeros. A thread publishes its first record before it writes a second. */
static bool lost_its_header(const struct trace_file *file, uint64_t at, uint64_t records_at) {
    struct record first, second;
    struct lane_state state;
    trace_file_read(file, REGION_LANES, records_at, &first, sizeof first);
    trace_file_read(file, REGION_LANES, records_at + first.size, &second, sizeof second);
    trace_file_read(file, REGION_LANES, at, &state, sizeof state);
    return second.size && !state.used && !state.serial && !state.base_ticks;
}

static void read_lane(struct chunk_index *index, const struct trace_file *file, uint32_t lane) {
    struct lane_state before, after;
    size_t chunk_size = file->header.chunk_size;
    uint64_t at = trace_file_lane(file, lane);
    uint64_t records_at = at + lane_records_offset(file->api->count);
    bool readable = trace_file_read(file, REGION_LANES, at, &before, sizeof before);
    struct chunk chunk = {.frame = {.lane = lane, .serial = before.serial, .base_ticks = before.base_ticks},
                          .records_size = (uint32_t)min_u64((uint32_t)before.used, chunk_size),
                          .times_size = (uint32_t)min_u64(before.used >> 32, lane_times_size(chunk_size))};
    if (!before.used) {
        bool wiped = lost_its_header(file, at, records_at);
        index->damaged += wiped;
        index->complete_until = wiped || !readable ? 0 : index->complete_until;
        return;
    }
    chunk.raw = allocate((size_t)chunk.records_size + chunk.times_size);
    trace_file_read(file, REGION_LANES, records_at, chunk.raw, chunk.records_size);
    trace_file_read(file, REGION_LANES, records_at + chunk_size, chunk.raw + chunk.records_size, chunk.times_size);
    trace_file_read(file, REGION_LANES, at, &after, sizeof after);
    if (after.serial != before.serial || after.used < before.used) { /* sealed as we read: it is a frame now */
        free(chunk.raw);
        return;
    }
    if (!describe_raw_chunk(&chunk, file)) {
        index->damaged++;
        index->complete_until = min_u64(index->complete_until, chunk.frame.last_ticks);
    }
    APPEND(index->chunks, index->count) = chunk;
}

static void add_frame(const struct ring_entry *entry, void *context) {
    struct chunk_index *index = context;
    struct chunk chunk = {.offset = entry->offset, .sequence = entry->sequence};
    if (entry->size < sizeof chunk.frame || index->count == MOST_CHUNKS) {
        index->damaged++;
        return;
    }
    memcpy(&chunk.frame, entry->payload, sizeof chunk.frame);
    APPEND(index->chunks, index->count) = chunk;
}

/* Of a sealed chunk and its raw twin, the sealed one comes first. */
static int by_lane_and_serial(const void *left, const void *right) {
    const struct chunk *a = left, *b = right;
    if (a->frame.lane != b->frame.lane)
        return COMPARE(a->frame.lane, b->frame.lane);
    return a->frame.serial != b->frame.serial ? COMPARE(a->frame.serial, b->frame.serial) : COMPARE(!!a->raw, !!b->raw);
}

static int by_first_call(const void *left, const void *right) {
    const struct chunk *a = left, *b = right;
    return a->frame.first_ticks != b->frame.first_ticks ? COMPARE(a->frame.first_ticks, b->frame.first_ticks)
                                                        : by_lane_and_serial(left, right);
}

static void drop_twins_and_find_gaps(struct chunk_index *index) {
    size_t kept = 0;
    sort_array(index->chunks, index->count, sizeof *index->chunks, by_lane_and_serial);
    for (const struct chunk *chunk = index->chunks; chunk && chunk < index->chunks + index->count; chunk++) {
        const struct frame *previous = kept ? &index->chunks[kept - 1].frame : NULL;
        uint64_t expected = previous && previous->lane == chunk->frame.lane ? previous->serial + 1 : 0;
        bool is_twin = chunk->frame.serial < expected && chunk->frame.base_ticks == previous->base_ticks;
        if (is_twin || !chunk->frame.calls) {
            free(chunk->raw);
            continue;
        }
        if (chunk->frame.serial > expected) /* its times count from the start of a call that is lost */
            index->complete_from = max_u64(index->complete_from, chunk->frame.base_ticks + 1);
        index->calls += chunk->frame.calls;
        index->chunks[kept++] = *chunk;
    }
    index->count = kept;
}

/* Lanes come first: a chunk that a running job seals in between is then found among the frames. */
void chunk_index_read(struct chunk_index *index, const struct trace_file *file) {
    *index = (struct chunk_index){.complete_until = UINT64_MAX};
    for (uint32_t lane = 0; lane < file->header.lane_count; lane++)
        read_lane(index, file, lane);
    uint64_t missing = trace_file_scan(file, RING_FRAMES, add_frame, index);
    index->damaged += missing;
    drop_twins_and_find_gaps(index);
    sort_array(index->chunks, index->count, sizeof *index->chunks, by_first_call);
}

void chunk_index_free(struct chunk_index *index) {
    for (size_t i = 0; i < index->count; i++)
        free(index->chunks[i].raw);
    free(index->chunks);
}
