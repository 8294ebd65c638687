/* Remembers ids by 64-bit hashes. It takes no lock, and forgets one when a bucket is full. */
#pragma once

#include "common/base/util.h"

enum { ID_BITS = 20, IDS_A_BUCKET = 8, ID_BUCKETS = 4096 };

#define NOT_CACHED UINT32_MAX

/* A place holds the upper bits of a key, and an id. The lower bits chose the bucket. */
struct id_cache {
    uint64_t buckets[ID_BUCKETS][IDS_A_BUCKET];
};

static inline uint64_t id_cache_tag(uint64_t key) {
    return key >> ID_BITS | 1;
}

static inline uint64_t id_place(uint64_t key, uint32_t id) {
    return id_cache_tag(key) << ID_BITS | id;
}

static inline uint32_t id_in_place(uint64_t place) {
    return place & ((1U << ID_BITS) - 1);
}

static inline uint32_t id_cache_find(const struct id_cache *cache, uint64_t key) {
    for (size_t i = 0; i < IDS_A_BUCKET; i++) {
        uint64_t place = __atomic_load_n(&cache->buckets[key % ID_BUCKETS][i], __ATOMIC_ACQUIRE);
        if (LIKELY(place >> ID_BITS == id_cache_tag(key)))
            return id_in_place(place);
    }
    return NOT_CACHED;
}

/* Returns `id`. */
static inline uint32_t id_cache_keep(struct id_cache *cache, uint64_t key, uint32_t id) {
    uint64_t *bucket = cache->buckets[key % ID_BUCKETS];
    size_t chosen = 0;
    while (chosen < IDS_A_BUCKET && __atomic_load_n(&bucket[chosen], __ATOMIC_RELAXED))
        chosen++;
    if (chosen == IDS_A_BUCKET)
        chosen = key / ID_BUCKETS % IDS_A_BUCKET;
    __atomic_store_n(&bucket[chosen], id_place(key, id), __ATOMIC_RELEASE);
    return id;
}
