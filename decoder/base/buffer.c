#include "decoder/base/buffer.h"

#include "decoder/base/memory.h"
#include "decoder/base/output.h"

void *buffer_extend(struct buffer *buffer, size_t size) {
    buffer->bytes = grow_array(buffer->bytes, buffer->size, size, 1);
    buffer->size += size;
    return memset(buffer->bytes + buffer->size - size, 0, size);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_align(struct buffer *buffer, size_t unit) {
    buffer_extend(buffer, round_up(buffer->size, unit) - buffer->size);
}

static ssize_t write_to_buffer(void *buffer, const char *bytes, size_t size) {
    buffer_append(buffer, bytes, size);
    return (ssize_t)size;
}

FILE *buffer_open(struct buffer *buffer) {
    FILE *stream = fopencookie(buffer, "w", (cookie_io_functions_t){.write = write_to_buffer});
    if (!stream)
        fail("out of memory");
    return stream;
}

const char *buffer_close_text(struct buffer *buffer, FILE *stream) {
    fclose(stream);
    buffer_extend(buffer, sizeof(char)); /* the closing NUL */
    const char *printed = arena_copy(&scratch, buffer->bytes, buffer->size);
    free(buffer->bytes);
    *buffer = (struct buffer){0};
    return printed;
}
