#include "common/format/layout.h"

enum { PAGE = 4096 };

static void place(struct trace_header *header, unsigned region, uint64_t size, uint64_t *offset) {
    header->regions[region] = (struct region){*offset, size};
    *offset += round_up(size, PAGE);
}

void trace_layout(struct trace_header *header, uint64_t size) {
    /* Beyond this only the frame ring grows, so a reader's memory stays flat. */
    uint64_t scale = round_down(min_u64(size, 32 * MIB), MIB), offset = PAGE;
    header->file_size = round_down(size, PAGE);
    header->chunk_size = scale >= 16 * MIB ? TRACE_MAX_CHUNK : scale >= 4 * MIB ? 128 * KIB : 64 * KIB;
    header->lane_count = (uint32_t)min_u64(scale / 4 / lane_size(header->chunk_size), TRACE_MAX_LANES);
    place(header, REGION_API, 32 * KIB, &offset);
    place(header, REGION_FAILURE_COUNTS, TRACE_COUNTERS * sizeof(uint64_t), &offset);
    place(header, RING_ENVIRONMENT, max_u64(scale / 128, 64 * KIB), &offset);
    place(header, RING_FIRST, scale / 16, &offset);
    place(header, RING_RECENT, scale / 16, &offset);
    place(header, REGION_THREADS, scale / 32, &offset);
    for (unsigned size_class = 0; size_class < OBJECT_CLASSES; size_class++)
        place(header, REGION_OBJECTS + size_class, scale * 3 / 16 / OBJECT_CLASSES, &offset);
    place(header, REGION_LANES, header->lane_count * lane_size(header->chunk_size), &offset);
    place(header, RING_FRAMES, header->file_size - offset, &offset);
}
