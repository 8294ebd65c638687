/* Allocation for the decoder. None of these returns NULL: running out of memory ends the command with status 2. */
#pragma once

#include "common/base/util.h"

#include <stdarg.h>
#include <stdlib.h>

/* Zeroed. */
__attribute__((returns_nonnull)) void *allocate(size_t size);
__attribute__((returns_nonnull)) void *copy_bytes(const void *bytes, size_t size);
__attribute__((returns_nonnull)) char *copy_text(const char *text);

/* Makes room for `added` more elements in an array of `count`. The array starts as NULL, and grows
 * only through this function. Its owner may lower the count at any time. */
__attribute__((returns_nonnull)) void *grow_array(void *array, size_t count, size_t added, size_t element_size);
/* The array's new last element, to be assigned: APPEND(paths, path_count) = path. */
// NOLINTNEXTLINE(bugprone-sizeof-expression)
#define APPEND(array, count) (*((array) = grow_array((array), (count), 1, sizeof *(array)), &(array)[(count)++]))

/* qsort() that accepts an empty array that is NULL. */
void sort_array(void *array, size_t count, size_t element_size, int (*compare)(const void *, const void *));
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Zeroed memory that is freed all at once. An arena starts as {0}. */
struct arena {
    struct arena_block *newest;
    size_t used; /* of the newest block */
};

__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *bytes, size_t size);
__attribute__((returns_nonnull)) char *arena_copy_text(struct arena *arena, const char *text);
__attribute__((returns_nonnull)) char *arena_vformat(struct arena *arena, const char *format, va_list values);
/* Frees what was allocated since `mark`, an earlier copy of the arena. */
void arena_rewind(struct arena *arena, struct arena mark);
void arena_free(struct arena *arena);

/* For short-lived text and arrays. A loop over many calls copies it first and rewinds to the copy in each round. */
extern struct arena scratch;
