/* A trace as a file: its header, regions and rings. Nothing in it is trusted, and it may be growing as we read. */
#pragma once

#include "common/api/api.h"
#include "common/format/format.h"

struct trace_file {
    int descriptor;
    uint64_t size;
    struct trace_header header;
    const struct api_table *api; /* the table that wrote it */
    bool truncated;
    bool header_rebuilt; /* it was damaged: the layout is right, but the process id, times and losses may not be */
};

/* Returns NULL, or in `scratch` the reason why the file cannot be read at all. */
const char *trace_file_open(struct trace_file *file, const char *path);
void trace_file_close(struct trace_file *file);

/* The header as it is now, in the newest version's form. Returns false unless it is intact. */
bool trace_file_read_header(const struct trace_file *file, struct trace_header *header);

/* Reads from a region. What lies beyond the region or the file reads as zeros, and makes the result false. */
bool trace_file_read(const struct trace_file *file, unsigned region, uint64_t offset, void *into, size_t size);

/* Where a lane starts in its region. */
static inline uint64_t trace_file_lane(const struct trace_file *file, uint32_t lane) {
    return lane * lane_size(file->header.chunk_size, file->api->count);
}

/* False once the header has seen the process end. */
bool trace_file_may_change(const struct trace_file *file);

/* The largest payload that a ring entry may have. */
enum { LARGEST_ENTRY = TRACE_MAX_CHUNK + TRACE_MAX_CHUNK / 4 };

struct ring_entry {
    uint64_t sequence, offset;
    size_t size;
    const uint8_t *payload;
};

/* Visits every intact entry of a ring, in no particular order. Returns how many are missing or damaged. */
uint64_t trace_file_scan(const struct trace_file *file, enum ring_id ring,
                         void (*visit)(const struct ring_entry *entry, void *context), void *context);

/* Whether a running job has overwritten this entry by now. */
bool trace_file_overwrote(const struct trace_file *file, enum ring_id ring, uint64_t sequence);

/* Reads the entry at `offset` into `buffer`, of LARGEST_ENTRY bytes. Returns false unless it is intact. */
bool trace_file_entry(const struct trace_file *file, enum ring_id ring, uint64_t offset, uint8_t *buffer,
                      struct ring_entry *entry);
