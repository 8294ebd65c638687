/* A map from 64-bit keys to 64-bit values. It starts as {0}. */
#pragma once

#include <stdint.h>

struct number_map {
    struct number_pair *pairs;
};

/* 0 for a key that is not there. */
uint64_t map_get(const struct number_map *map, uint64_t key);
/* The key's value, which is added as 0 if need be. It stays where it is until map_free(). */
__attribute__((returns_nonnull)) uint64_t *map_at(struct number_map *map, uint64_t key);
void map_free(struct number_map *map);
