/* A small pool of zstd compressors that never use the job's allocator. */
#pragma once

#include "common/format/format.h"

struct compressor;

/* Room for one sealed chunk, however badly it compresses. */
enum { COMPRESSOR_BUFFER_SIZE = TRACE_MAX_CHUNK + TRACE_MAX_CHUNK / 4 };

/* A lane gets the same one each time if it can, whose memory is then in its core's cache. NULL if none can be had. */
struct compressor *compressor_borrow(size_t lane);
void compressor_return(struct compressor *compressor);
uint8_t *compressor_buffer(struct compressor *compressor);

/* How many bytes zstd steps over between its looks for a match. Skimming leaves little but entropy coding. */
enum effort { EFFORT_FULL = 0, EFFORT_BRISK = 3, EFFORT_SKIM = 64 };

/* These write one zstd frame and return its size; 0 on failure. */
size_t compress_bytes(struct compressor *compressor, void *into, size_t room, const void *bytes, size_t size,
                      enum effort effort);
size_t compress_records(struct compressor *compressor, void *into, size_t room, const uint8_t *records, size_t size,
                        size_t count);
