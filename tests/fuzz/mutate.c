/* Changes a sketch. Most of its bytes are names, and most changes of length only break a record, so most changes here
 * put a number near a limit in the place of an argument or a fact. */
#include "tests/fuzz/sketch.h"
#include "tests/fuzz/tables.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static uint64_t random_state;

static size_t below(size_t limit) {
    return (random_state = hash_word(random_state, 1)) % max_u64(limit, 1);
}

/* The end of a random one of the places that hold `marker`, or 0. */
static size_t after_any(const uint8_t *data, size_t size, const char *marker, size_t length) {
    size_t chosen = 0, seen = 0;
    for (const uint8_t *at = data; (at = memmem(at, size - (size_t)(at - data), marker, length)); at++)
        chosen = below(++seen) ? chosen : (size_t)(at - data) + length;
    return chosen;
}

#define AFTER_ANY(marker) after_any(data, size, marker, sizeof marker - 1)

/* Leaves room for eight bytes. */
static size_t choose_place(const uint8_t *data, size_t size) {
    size_t way = below(8), field = way < 2 ? AFTER_ANY("record\0b") : way < 5 ? AFTER_ANY("block\0b") : 0, at = 0;
    if (field && field + 2 <= size)
        at = field + 2 + round_down(below(load_unsigned(data + field, 2)), 4);
    else if (way == 5)
        at = AFTER_ANY("\0i\10\0");
    return at && at + 8 <= size ? at : below(size - 8);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    static const uint64_t limits[] = {0, 1, 3, 9, 1U << 16, 1U << 31, 1ULL << 32, 1ULL << 62, 1ULL << 63};
    random_state = seed;
    size_t way = below(16);
    if (size < 16 || way < 3)
        return LLVMFuzzerMutate(data, size, max_size);
    uint64_t value = limits[below(COUNT_OF(limits))] - below(2);
    if (way == 3)
        ((struct sketch_head *)data)->command = (uint8_t)below(256);
    else if (way == 4)
        ((struct sketch_head *)data)->table = (uint8_t)below(2 * LYING_TABLES);
    else if (way < 8)
        LLVMFuzzerMutate(data + choose_place(data, size), 4, 4);
    else
        memcpy(data + choose_place(data, size), &value, value >> 32 && below(4) ? 8 : 4);
    return size;
}
