/* A hash table of fixed-size entries that begin with a 64-bit key, in memory of its own. It grows without limit, and
 * takes no lock. Key 0 is no key. A change may move any entry. */
#pragma once

#include "common/base/util.h"

struct table {
    size_t entry_size, count, capacity;
    uint8_t *entries;
};

/* NULL if it is not there. */
void *table_find(const struct table *table, uint64_t key);
/* The entry, zeroed but for its key if it is new. NULL if there is no memory. */
void *table_add(struct table *table, uint64_t key);
void table_remove(struct table *table, void *entry);
/* The entry in one of its `capacity` places, or NULL. */
void *table_at(const struct table *table, size_t place);
