/* A small pool of zstd compressors that never use the job's allocator. */
#pragma once

#include "common/format.h"

struct compressor;

/* Room for one sealed chunk, however badly it compresses. */
enum { COMPRESSOR_BUFFER_SIZE = TRACE_MAX_CHUNK + TRACE_MAX_CHUNK / 4 };

/* NULL if none can be had. */
struct compressor *compressor_borrow(void);
void compressor_return(struct compressor *compressor);
uint8_t *compressor_buffer(struct compressor *compressor);

/* Writes one zstd frame of at most TRACE_MAX_CHUNK source bytes, and returns its size; 0 on failure. */
size_t compress_bytes(struct compressor *compressor, void *into, size_t room, const void *bytes, size_t size);
