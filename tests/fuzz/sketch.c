#include "tests/fuzz/sketch.h"

#include "decoder/base/buffer.h"
#include "decoder/read/table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tables.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { LANES = 2, CHUNK_SIZE = 16 * 1024 };

struct draft {
    struct trace_header header;
    struct buffer regions[REGIONS], file;
    unsigned lanes_used;
};

struct part {
    enum part_kind kind;
    const uint8_t *bytes;
    size_t size;
};

/* Fills `into` from the start of the part, with zeros where that is too short, and leaves the rest of the part. */
static void take(struct part *part, void *into, size_t size) {
    size_t present = min_u64(size, part->size);
    memset(into, 0, size);
    memcpy(into, part->bytes, present);
    part->bytes += present;
    part->size -= present;
}

static bool next_part(struct part *rest, struct part *part) {
    struct sketch_part head;
    if (rest->size < sizeof head)
        return false;
    take(rest, &head, sizeof head);
    *part = (struct part){head.kind % PART_KINDS, rest->bytes, min_u64(head.size, rest->size)};
    rest->bytes += part->size;
    rest->size -= part->size;
    return true;
}

static void add_entry(struct draft *draft, enum ring_id ring, const uint8_t *payload, size_t size) {
    size_t unchecked = min_u64(ring_unchecked_size(ring), size);
    uint64_t sequence = draft->header.rings[ring].next++;
    struct entry entry = {ENTRY_MAGIC, (uint32_t)size, sequence,
                          entry_checksum(sequence, payload + unchecked, size - unchecked)};
    buffer_append(&draft->regions[ring], &entry, sizeof entry);
    buffer_append(&draft->regions[ring], payload, size);
    buffer_align(&draft->regions[ring], 8);
}

static void add_sealed(struct draft *draft, struct part part) {
    static uint8_t payload[2 * UINT16_MAX];
    static ZSTD_CCtx *context;
    struct frame frame;
    context = context ? context : ZSTD_createCCtx();
    take(&part, &frame, sizeof frame);
    size_t records = min_u64(frame.packed_records, part.size), size = sizeof frame;
    size += frame.packed_records =
        (uint32_t)ZSTD_compressCCtx(context, payload + size, sizeof payload - size, part.bytes, records, 1);
    size +=
        ZSTD_compressCCtx(context, payload + size, sizeof payload - size, part.bytes + records, part.size - records, 1);
    memcpy(payload, &frame, sizeof frame);
    add_entry(draft, RING_FRAMES, payload, size);
}

static struct lane_header *lane_at(struct draft *draft, unsigned index) {
    return (void *)(draft->regions[REGION_LANES].bytes + index % LANES * lane_size(CHUNK_SIZE, builtin_api()->count));
}

static void add_lane(struct draft *draft, struct part part) {
    struct lane_header *lane = lane_at(draft, draft->lanes_used++);
    struct frame frame;
    take(&part, &frame, sizeof frame);
    size_t records = min_u64(min_u64(frame.packed_records, part.size), CHUNK_SIZE);
    uint8_t *chunk = (uint8_t *)lane + lane_records_offset(builtin_api()->count);
    take(&part, chunk, records);
    size_t times = min_u64(part.size, lane_times_size(CHUNK_SIZE));
    take(&part, chunk + CHUNK_SIZE, times);
    lane->used = times << 32 | records;
    lane->serial = frame.serial;
    lane->base_ticks = frame.base_ticks;
}

static void add_count(struct draft *draft, struct part part) {
    struct sketch_count count;
    take(&part, &count, sizeof count);
    lane_at(draft, 0)->counts[count.function % builtin_api()->count] = count.calls;
    ((uint64_t *)draft->regions[REGION_FAILURE_COUNTS].bytes)[count.function % builtin_api()->count] = count.failures;
}

static void add_object(struct draft *draft, struct part part) {
    unsigned size_class = 0;
    while (size_class < OBJECT_CLASSES - 1 && part.size > object_block_size(size_class))
        size_class++;
    size_t size = object_block_size(size_class);
    take(&part, buffer_extend(&draft->regions[REGION_OBJECTS + size_class], size), size);
}

static void add_part(struct draft *draft, struct part part) {
    if (part.kind < PART_SEALED)
        add_entry(draft, (enum ring_id)part.kind, part.bytes, part.size);
    else if (part.kind == PART_SEALED)
        add_sealed(draft, part);
    else if (part.kind == PART_LANE)
        add_lane(draft, part);
    else if (part.kind == PART_COUNT)
        add_count(draft, part);
    else if (part.kind == PART_THREAD)
        take(&part, buffer_extend(&draft->regions[REGION_THREADS], sizeof(struct thread_slot)),
             sizeof(struct thread_slot));
    else if (part.kind == PART_OBJECT)
        add_object(draft, part);
    else if (part.kind >= PART_SITES && part.kind <= PART_GPU_FAULT)
        buffer_append(&draft->regions[REGION_SITES + part.kind - PART_SITES], part.bytes, part.size);
    else if (part.kind == PART_STATE)
        take(&part, draft->header.clock, sizeof draft->header - offsetof(struct trace_header, clock));
}

static void assemble(struct draft *draft) {
    buffer_extend(&draft->file, sizeof draft->header);
    for (unsigned i = 0; i < REGIONS; i++) {
        draft->header.regions[i] = (struct region){draft->file.size, draft->regions[i].size};
        buffer_append(&draft->file, draft->regions[i].bytes, draft->regions[i].size);
        buffer_align(&draft->file, 8);
        free(draft->regions[i].bytes);
    }
    draft->header.file_size = draft->file.size;
    draft->header.checksum = trace_header_checksum(&draft->header);
    memcpy(draft->file.bytes, &draft->header, sizeof draft->header);
}

static void damage(struct draft *draft, struct part part) {
    struct sketch_damage where;
    struct trace_header *header = (void *)draft->file.bytes;
    take(&part, &where, sizeof where);
    size_t at = where.region < REGIONS ? draft->header.regions[where.region].offset + where.offset
                                       : where.offset % sizeof *header;
    if (at < draft->file.size && !part.size)
        draft->file.size = at;
    else if (at < draft->file.size)
        take(&part, draft->file.bytes + at, min_u64(part.size, draft->file.size - at));
    if (part.kind == PART_FORGERY)
        header->checksum = trace_header_checksum(header);
}

int sketch_to_file(const uint8_t *sketch, size_t size) {
    struct part parts = {.bytes = sketch, .size = size}, part;
    struct sketch_head head;
    take(&parts, &head, sizeof head);
    const struct packed_table *table = fuzz_table(head.table);
    struct draft draft = {.header = {.version = TRACE_VERSION,
                                     .pid = 1,
                                     .api_digest = table->digest,
                                     .lane_count = LANES,
                                     .chunk_size = CHUNK_SIZE}};
    memcpy(draft.header.magic, TRACE_MAGIC, sizeof draft.header.magic);
    buffer_append(&draft.regions[REGION_API], table->bytes, table->size);
    buffer_extend(&draft.regions[REGION_LANES], LANES * lane_size(CHUNK_SIZE, builtin_api()->count));
    buffer_extend(&draft.regions[REGION_FAILURE_COUNTS], counters_size(builtin_api()->count));
    for (struct part rest = parts; next_part(&rest, &part);)
        add_part(&draft, part);
    assemble(&draft);
    for (struct part rest = parts; next_part(&rest, &part);)
        if (part.kind >= PART_DAMAGE)
            damage(&draft, part);
    int file = memfd_create("trace", 0);
    REQUIRE(write(file, draft.file.bytes, draft.file.size) == (ssize_t)draft.file.size);
    free(draft.file.bytes);
    return file;
}
