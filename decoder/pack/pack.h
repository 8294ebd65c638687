/* A small copy of a trace. It is built from what the reader understood, so nothing stale or unread is carried over. */
#pragma once

#include "decoder/analysis/diagnosis.h"
#include "decoder/pack/scrub.h"

struct pack_options {
    struct redactor *redactor; /* NULL to keep every name */
    uint64_t last;             /* at least this many of the last calls are kept, in whole chunks */
    const struct diagnosis *diagnosis;
};

/* Returns a valid trace file. Every fact and pinned failure is in it, and each count is exact. */
struct buffer pack_trace(const struct trace *trace, const struct pack_options *options);

/* ---- The parts ---- */

struct packing {
    const struct trace *trace;
    const struct pack_options *options;
    struct scrubber scrubber;
    struct trace_header header;
    struct buffer regions[REGIONS];
};

/* Adds an entry to a ring. Entries numbered in between count as damaged. */
void pack_entry(struct packing *packing, enum ring_id ring, uint64_t sequence, const void *payload, size_t size);
/* Makes the reader count `missing` damaged entries in the ring, as it did in the original. */
void pack_ring_end(struct packing *packing, enum ring_id ring, uint64_t present, uint64_t missing);

/* The last chunks, the calls in flight, and the objects that they name. */
void pack_calls(struct packing *packing);
/* The sites, with the ids that they had. */
void pack_sites(struct packing *packing);
