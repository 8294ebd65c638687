/* The latest launch of each kernel, call of each computing function and wait on each stream: the suspects when a
 * context dies. */
#pragma once

#include "common/format/record.h"
#include "shim/library/slots.h"

enum { RECENT_ROLES = API_LAUNCH | API_COMPUTES | API_WAIT, RECENT_ENTRIES = 512, RECENT_RECORD_ROOM = 240 };

/* A kernel that is launched again only gets a new start, without the lock: of its record, only the kernel and the
 * stream are ever used. The stamps lie apart from the records, so that this touches little memory. */
extern struct recent_stamp { uint64_t key, start; } recent_stamps[RECENT_ENTRIES] __attribute__((visibility("hidden")));

void recent_start(void);

/* For a launch, a computation or a wait that succeeded. */
void recent_remember(const struct record *record, const struct slot *slot, uint64_t start);

/* A computation is known by its function; a launch or a wait by its kernel and stream too. */
static inline uint64_t recent_key(const struct record *record, const struct slot *slot) {
    uint64_t key = slot->function_id;
    for (size_t i = 0; i < COUNT_OF(slot->recent_places); i++) {
        size_t place = slot->recent_places[i];
        if (LIKELY(place && place + 8 <= record->size))
            key = hash_word(key, record_raw_word(record, place));
    }
    return key;
}

/* recent_remember() for a launch, in two halves. The first comes before the real call, and fetches the stamp. */
static inline uint64_t recent_prefetch(const struct record *record, const struct slot *slot) {
    uint64_t key = recent_key(record, slot);
    prefetch_to_write(&recent_stamps[key % RECENT_ENTRIES]);
    return key;
}

static inline void recent_remember_launch(uint64_t key, const struct record *record, const struct slot *slot,
                                          uint64_t start) {
    struct recent_stamp *stamp = &recent_stamps[key % RECENT_ENTRIES];
    if (LIKELY(__atomic_load_n(&stamp->key, __ATOMIC_RELAXED) == key))
        __atomic_store_n(&stamp->start, start, __ATOMIC_RELAXED);
    else
        recent_remember(record, slot, start);
}

struct recent_call {
    struct recent_stamp stamp;
    uint8_t record[RECENT_RECORD_ROOM];
};

/* Replaces `*cursor` with the next older call that has `role`. Start with a stamp whose start is UINT64_MAX. */
bool recent_step_back(struct recent_call *cursor, unsigned role);
