/* The chunks of calls in a trace: sealed ones in the frame ring, and raw ones still in their lanes. */
#pragma once

#include "decoder/read/file.h"

struct chunk {
    struct frame frame;
    uint64_t offset, sequence; /* of a sealed chunk's entry */
    uint8_t *raw;              /* a lane's records and then its times; NULL for a sealed chunk */
    uint32_t records_size, times_size;
};

struct chunk_index {
    struct chunk *chunks; /* by their earliest call */
    size_t count;
    uint64_t calls;
    uint64_t damaged;
    uint64_t complete_from;  /* no call that started at or after this tick is missing, */
    uint64_t complete_until; /* up to this tick, where damage to a lane begins */
};

void chunk_index_read(struct chunk_index *index, const struct trace_file *file);
void chunk_index_free(struct chunk_index *index);

struct timed_record {
    const struct record *record;
    uint64_t start, duration;
};

struct chunk_calls {
    uint8_t *bytes;
    struct timed_record *calls; /* by start */
    size_t count;
    bool damaged;     /* what came before the damage is still there */
    bool overwritten; /* by a running job, since the chunk was listed */
};

void chunk_decode(struct chunk_calls *calls, const struct chunk *chunk, const struct trace_file *file);
void chunk_calls_free(struct chunk_calls *calls);
