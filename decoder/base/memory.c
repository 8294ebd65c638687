#include "decoder/base/memory.h"

#include "decoder/base/output.h"

#include <stdio.h>

enum { BLOCK_SIZE = 16 * 1024 };

struct arena_block {
    struct arena_block *older;
    size_t size;
    _Alignas(16) uint8_t bytes[];
};

struct arena scratch;

static void *checked(void *memory) {
    if (!memory)
        fail("out of memory");
    return memory;
}

void *allocate(size_t size) {
    return checked(calloc(1, size ? size : 1));
}

void *copy_bytes(const void *bytes, size_t size) {
    void *copy = checked(malloc(size ? size : 1));
    return size ? memcpy(copy, bytes, size) : copy;
}

char *copy_text(const char *text) {
    return copy_bytes(text, strlen(text) + 1);
}

/* An array's room is never stored: it is at least its count, rounded up to a power of two. */
static size_t room_for(size_t count) {
    return count < 2 ? count : (size_t)2 << (63 - __builtin_clzll(count - 1));
}

void *grow_array(void *array, size_t count, size_t added, size_t element_size) {
    if (array && count + added <= room_for(count))
        return array;
    size_t size; /* glibc 2.17 has no reallocarray() */
    bool too_large = __builtin_mul_overflow(room_for(max_u64(count + added, 1)), element_size, &size);
    return checked(too_large ? NULL : realloc(array, size));
}

void sort_array(void *array, size_t count, size_t element_size, int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(array, count, element_size, compare);
}

void *arena_allocate(struct arena *arena, size_t size) {
    size = round_up(size ? size : 1, 16);
    if (!arena->newest || size > arena->newest->size - arena->used) {
        size_t room = max_u64(size, BLOCK_SIZE);
        struct arena_block *block = checked(malloc(sizeof *block + room));
        block->older = arena->newest;
        block->size = room;
        *arena = (struct arena){block, 0};
    }
    arena->used += size;
    return memset(arena->newest->bytes + arena->used - size, 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size) {
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy_text(struct arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_vformat(struct arena *arena, const char *format, va_list values) {
    char small[256];
    va_list again;
    va_copy(again, values);
    int length = vsnprintf(small, sizeof small, format, values);
    size_t size = length < 0 ? 1 : (size_t)length + 1;
    char *text = arena_allocate(arena, size);
    if (size <= sizeof small)
        memcpy(text, small, size - 1);
    else
        vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

void arena_rewind(struct arena *arena, struct arena mark) {
    while (arena->newest != mark.newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
    arena->used = mark.used;
}

void arena_free(struct arena *arena) {
    arena_rewind(arena, (struct arena){0});
}
