/* Small helpers that the shim and the decoder share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HASH_FACTOR 0x9e3779b97f4a7c15U /* 2^64 over the golden ratio */

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
/* A framework pushes our code out of the caches between calls, so what every call runs or reads is kept together. */
#define HOT __attribute__((hot))
#define HOT_DATA __attribute__((section(".data.hot")))
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
/* For structs that lie at any offset of a byte buffer. */
#define ON_DISK __attribute__((packed, may_alias))

/* Processors fetch cache lines in pairs, so what different threads write is kept this far apart. */
#define CACHE_PAIR 128

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline uint64_t round_down(uint64_t value, uint64_t unit) {
    return value & ~(unit - 1);
}

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return round_down(value + unit - 1, unit);
}

/* Also takes the line from any other core that has it, which the compiler's prefetch does not do on x86-64. */
static inline void prefetch_to_write(const void *address) {
#if defined(__x86_64__)
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && same_text(text + length - tail, suffix);
}

static inline const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A little-endian number of `size` bytes, at most eight. */
static inline uint64_t load_unsigned(const void *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline int64_t sign_extend(uint64_t value, size_t size) {
    unsigned unused = size >= 1 && size < 8 ? 64 - 8 * (unsigned)size : 0;
    return (int64_t)(value << unused) >> unused;
}

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * HASH_FACTOR;
    return hash ^ (hash >> 32);
}

/* Also the checksum of the trace format, so its results must never change. */
static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    const uint8_t *bytes = data;
    hash = hash_word(hash, size);
    for (; size >= 8; size -= 8, bytes += 8)
        hash = hash_word(hash, load_unsigned(bytes, 8));
    return size ? hash_word(hash, load_unsigned(bytes, size)) : hash;
}

/* Removes the lowest set bit of a mask that is not zero, and returns its position. */
static inline unsigned take_bit(uint64_t *mask) {
    unsigned position = (unsigned)__builtin_ctzll(*mask);
    *mask &= *mask - 1;
    return position;
}

/* Defines `name` as the contents of a file, with a closing NUL. */
#define EMBED_TEXT(name, path)                                                                                         \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" path "\"\n"            \
            ".byte 0\n.popsection")
