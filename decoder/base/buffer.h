/* Bytes that grow as they are written. A buffer starts as {0}, and its owner frees `bytes`. */
#pragma once

#include "common/base/util.h"

#include <stdio.h>

struct buffer {
    uint8_t *bytes;
    size_t size;
};

/* Adds `size` zeros, and returns them. They stay where they are until the buffer next grows. */
__attribute__((returns_nonnull)) void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* Adds zeros up to a multiple of `unit`, a power of two. */
void buffer_align(struct buffer *buffer, size_t unit);

/* A stream that appends to the buffer, which must not move until buffer_close_text(). */
FILE *buffer_open(struct buffer *buffer);
/* Closes that stream and frees the buffer. Returns what was printed, in `scratch`. */
const char *buffer_close_text(struct buffer *buffer, FILE *stream);
