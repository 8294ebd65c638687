/* cmocka, and random numbers that a seed fixes. GPUSHIM_TEST_SEED chooses another seed than CI's. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#undef fail /* the decoder has its own */

struct chance {
    uint64_t state;
};

/* Each `stream` gives other numbers. */
static inline struct chance chance_for(uint64_t stream) {
    const char *seed = getenv("GPUSHIM_TEST_SEED");
    return (struct chance){((seed ? strtoull(seed, NULL, 10) : 1) << 32) + stream};
}

/* SplitMix64 */
static inline uint64_t any_word(struct chance *chance) {
    uint64_t word = chance->state += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

static inline uint64_t below(struct chance *chance, uint64_t limit) {
    return limit ? any_word(chance) % limit : 0;
}

/* Of any magnitude and either sign, and often next to a power of two. */
static inline uint64_t any_number(struct chance *chance) {
    uint64_t shift = below(chance, 64), word = any_word(chance);
    uint64_t number = below(chance, 2) ? word >> shift : (1ULL << shift) - word % 2;
    return below(chance, 4) ? number : -number;
}
