#include "shim/track/recent.h"

#include "shim/os/process.h"
#include "shim/trace/lane.h"

enum { PROBES = 4 };

struct recent_stamp recent_stamps[RECENT_ENTRIES];
static uint8_t records[RECENT_ENTRIES][RECENT_RECORD_ROOM];
static bool used;

void recent_start(void) {
    if (used)
        memset(recent_stamps, 0, sizeof recent_stamps);
    used = false;
}

static struct recent_stamp stamp_at(size_t index) {
    return (struct recent_stamp){__atomic_load_n(&recent_stamps[index].key, __ATOMIC_RELAXED),
                                 __atomic_load_n(&recent_stamps[index].start, __ATOMIC_RELAXED)};
}

OUT_OF_LINE static void store_call(const struct record *record, uint64_t key, uint64_t start) {
    if (record->size > RECENT_RECORD_ROOM || !lock_take(&process->recent_lock))
        return;
    size_t chosen = key % RECENT_ENTRIES;
    for (size_t probe = 1; probe < PROBES && stamp_at(chosen).key != key; probe++) {
        size_t other = (key + probe) % RECENT_ENTRIES;
        chosen = stamp_at(other).key == key || stamp_at(other).start < stamp_at(chosen).start ? other : chosen;
    }
    __atomic_store_n(&recent_stamps[chosen].key, key, __ATOMIC_RELAXED);
    __atomic_store_n(&recent_stamps[chosen].start, start, __ATOMIC_RELAXED);
    copy_record(records[chosen], record, record->size);
    used = true;
    lock_release(&process->recent_lock);
}

HOT void recent_remember(const struct record *record, const struct slot *slot, uint64_t start) {
    uint64_t key = recent_key(record, slot);
    for (size_t probe = 0; probe < PROBES && (slot->function_flags & API_LAUNCH); probe++) {
        struct recent_stamp *stamp = &recent_stamps[(key + probe) % RECENT_ENTRIES];
        if (__atomic_load_n(&stamp->key, __ATOMIC_RELAXED) == key) {
            __atomic_store_n(&stamp->start, start, __ATOMIC_RELAXED);
            return;
        }
    }
    store_call(record, key, start);
}

static bool is_older(struct recent_stamp a, struct recent_stamp b) {
    return a.start < b.start || (a.start == b.start && a.key < b.key);
}

bool recent_step_back(struct recent_call *cursor, unsigned role) {
    struct recent_stamp best = {0};
    size_t best_index = 0;
    if (!lock_take(&process->recent_lock))
        return false;
    for (size_t index = 0; index < RECENT_ENTRIES; index++) {
        struct recent_stamp stamp = stamp_at(index);
        if (stamp.start && (api->functions[((const struct record *)records[index])->function].flags & role) &&
            is_older(stamp, cursor->stamp) && is_older(best, stamp)) {
            best = stamp;
            best_index = index;
        }
    }
    cursor->stamp = best;
    memcpy(cursor->record, records[best_index], RECENT_RECORD_ROOM);
    lock_release(&process->recent_lock);
    return best.start != 0;
}
