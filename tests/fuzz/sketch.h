/* A sketch is a trace without its checksums, compression and empty space, so that a fuzzer's changes reach the rules.
 * It is a `struct sketch_head`, then parts: each a `struct sketch_part` and its bytes. Any bytes are a sketch. */
#pragma once

#include "common/format/format.h"

struct ON_DISK sketch_head {
    uint8_t command;
    uint8_t table; /* see tables.h */
};

enum part_kind {
    /* The payload of an entry in that ring. */
    PART_ENVIRONMENT = RING_ENVIRONMENT,
    PART_FIRST = RING_FIRST,
    PART_RECENT = RING_RECENT,
    /* A `struct frame` whose `packed_records` is the size of the records, then the records and their times. */
    PART_SEALED = RING_FRAMES, /* its records are folded */
    PART_LANE,
    PART_COUNT,  /* a `struct sketch_count` */
    PART_THREAD, /* the start of a `struct thread_slot` */
    PART_OBJECT, /* a block */
    PART_STATE,  /* the header from its `clock` on */
    /* The whole of that region. */
    PART_SITES,
    PART_LAUNCHES,
    PART_GPU_FAULT,
    /* These two change the finished file: a `struct sketch_damage`, then the bytes to write there. */
    PART_DAMAGE,
    PART_FORGERY, /* the same, after which the header's checksum is mended */
    PART_KINDS,
};

struct ON_DISK sketch_part {
    uint8_t kind;
    uint16_t size;
};

struct ON_DISK sketch_count {
    uint16_t function;
    uint64_t calls, failures;
};

/* With no bytes to write, the file is cut off there. */
struct ON_DISK sketch_damage {
    uint8_t region; /* the header if there is no such region */
    uint16_t offset;
};

/* A descriptor of a nameless file, which holds the trace that a sketch stands for. */
int sketch_to_file(const uint8_t *sketch, size_t size);
