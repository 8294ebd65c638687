/* Folds the repeats out of a chunk's records before zstd sees them. Its fast search is drawn to the headers, which
 * are all alike, and so pays for several short matches in each record where whole runs of records repeat.
 * docs/trace-format.md describes a folded chunk. */
#pragma once

#include "common/format/format.h"

enum {
    FOLD_MAX_RECORDS = TRACE_MAX_CHUNK / sizeof(struct record),
    FOLD_MAX_SIZE = TRACE_MAX_CHUNK + TRACE_MAX_CHUNK / 8,
    FOLD_TABLE_SIZE = 2048,
};

/* Working memory, which needs no preparation. The tables hold the latest record with each hash, as its index + 1. */
struct fold_space {
    uint16_t by_form[2 * FOLD_TABLE_SIZE], by_head[FOLD_TABLE_SIZE / 4], by_subject[FOLD_TABLE_SIZE];
    uint32_t offsets[FOLD_MAX_RECORDS];
};

/* `into` has room for FOLD_MAX_SIZE. Returns the folded size, or 0 unless `records` are exactly `count` records. */
size_t fold_records(uint8_t *into, const uint8_t *records, size_t size, size_t count, struct fold_space *space);

/* `folded` may be anything, and `into` has room for TRACE_MAX_CHUNK. Returns the records' size, or 0 at damage. */
size_t unfold_records(uint8_t *into, const uint8_t *folded, size_t size, size_t count, struct fold_space *space);
