#include "shim/os/table.h"

#include "shim/os/system.h"

#include <sys/mman.h>

enum { FIRST_CAPACITY = 256 };

static uint64_t *key_at(const struct table *table, size_t place) {
    return (uint64_t *)(table->entries + (place & (table->capacity - 1)) * table->entry_size);
}

static uint64_t *place_for(const struct table *table, uint64_t key) {
    size_t place = hash_word(0, key);
    while (*key_at(table, place) && *key_at(table, place) != key)
        place++;
    return key_at(table, place);
}

void *table_at(const struct table *table, size_t place) {
    return *key_at(table, place) ? key_at(table, place) : NULL;
}

void *table_find(const struct table *table, uint64_t key) {
    uint64_t *entry = table->count ? place_for(table, key) : NULL;
    return entry && *entry ? entry : NULL;
}

static bool grow(struct table *table) {
    struct job_state saved = job_state_save();
    struct table larger = {table->entry_size, table->count, table->capacity ? 2 * table->capacity : FIRST_CAPACITY,
                           NULL};
    if ((larger.entries = map_private(larger.capacity * larger.entry_size))) {
        for (size_t place = 0; place < table->capacity; place++)
            if (table_at(table, place))
                memcpy(place_for(&larger, *key_at(table, place)), key_at(table, place), table->entry_size);
        if (table->entries)
            munmap(table->entries, table->capacity * table->entry_size);
        *table = larger;
    }
    job_state_restore(saved);
    return larger.entries != NULL;
}

void *table_add(struct table *table, uint64_t key) {
    if (!key || (2 * table->count >= table->capacity && !grow(table)))
        return table_find(table, key);
    uint64_t *entry = place_for(table, key);
    table->count += !*entry;
    *entry = key;
    return entry;
}

/* Each later entry of the run moves into the gap, unless that would put it before its own first place. */
void table_remove(struct table *table, void *entry) {
    size_t mask = table->capacity - 1, gap = (size_t)((uint8_t *)entry - table->entries) / table->entry_size;
    for (size_t place = gap + 1; *key_at(table, place); place++) {
        if (((place - hash_word(0, *key_at(table, place))) & mask) >= place - gap) {
            memcpy(key_at(table, gap), key_at(table, place), table->entry_size);
            gap = place;
        }
    }
    memset(key_at(table, gap), 0, table->entry_size);
    table->count--;
}
