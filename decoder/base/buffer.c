#include "decoder/base/buffer.h"

#include "decoder/base/memory.h"

void *buffer_extend(struct buffer *buffer, size_t size) {
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        buffer->capacity = 2 * (buffer->size + size) + KIB;
        uint8_t *larger = allocate(buffer->capacity);
        if (buffer->bytes)
            memcpy(larger, buffer->bytes, buffer->size);
        free(buffer->bytes);
        buffer->bytes = larger;
    }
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
