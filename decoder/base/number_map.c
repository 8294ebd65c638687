#include "decoder/base/number_map.h"

#include "decoder/base/hash_table.h"
#include "decoder/base/memory.h"

struct number_pair {
    uint64_t key, value;
    UT_hash_handle hh;
};

static struct number_pair *find(const struct number_map *map, uint64_t key) {
    struct number_pair *pair;
    HASH_FIND_BYHASHVALUE(hh, map->pairs, &key, sizeof key, (unsigned)hash_word(0, key), pair);
    return pair;
}

uint64_t map_get(const struct number_map *map, uint64_t key) {
    const struct number_pair *pair = find(map, key);
    return pair ? pair->value : 0;
}

uint64_t *map_at(struct number_map *map, uint64_t key) {
    struct number_pair *pair = find(map, key);
    if (!pair) {
        pair = allocate(sizeof *pair);
        pair->key = key;
        HASH_ADD_BYHASHVALUE(hh, map->pairs, key, sizeof key, (unsigned)hash_word(0, key), pair);
    }
    return &pair->value;
}

void map_free(struct number_map *map) {
    struct number_pair *pair = map->pairs;
    HASH_CLEAR(hh, map->pairs);
    for (struct number_pair *next; pair; pair = next) {
        next = pair->hh.next;
        free(pair);
    }
}
