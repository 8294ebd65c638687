#include "shim/recent.h"

#include "shim/lane.h"
#include "shim/process.h"

enum { ENTRIES = 512, PROBES = 4, RECORD_ROOM = 240, LAUNCHES_SHOWN = 24, COMPUTATIONS_SHOWN = 6, WAITS_SHOWN = 12 };

struct recent_call {
    uint64_t key, start;
    uint8_t record[RECORD_ROOM];
};

static struct recent_call calls[ENTRIES];
static bool used;

void recent_start(void) {
    if (used)
        memset(calls, 0, sizeof calls);
    used = false;
}

void recent_remember(const struct record *record, const struct api_function *function, uint64_t start) {
    uint64_t key = function->id;
    for (uint64_t params = function->flags & API_COMPUTES ? 0 : function->objects; params;)
        key = hash_word(key, (uint64_t)record_word(record, &function->params[take_bit(&params)]));
    if (record->size > RECORD_ROOM || !lock_take(&process->recent_lock))
        return;
    struct recent_call *chosen = &calls[key % ENTRIES];
    for (size_t probe = 1; probe < PROBES && chosen->key != key; probe++) {
        struct recent_call *other = &calls[(key + probe) % ENTRIES];
        chosen = other->key == key || other->start < chosen->start ? other : chosen;
    }
    chosen->key = key;
    chosen->start = start;
    copy_record(chosen->record, record, record->size);
    used = true;
    lock_release(&process->recent_lock);
}

static bool is_older(const struct recent_call *a, const struct recent_call *b) {
    return a->start < b->start || (a->start == b->start && a->key < b->key);
}

/* Replaces `*cursor` with the next older call that has `role`. */
static bool step_back(struct recent_call *cursor, unsigned role) {
    const struct recent_call *best = NULL;
    if (!lock_take(&process->recent_lock))
        return false;
    for (const struct recent_call *call = calls; call < calls + ENTRIES; call++)
        if (call->start && (api->functions[((const struct record *)call->record)->function].flags & role) &&
            is_older(call, cursor) && (!best || is_older(best, call)))
            best = call;
    if (best)
        *cursor = *best;
    lock_release(&process->recent_lock);
    return best != NULL;
}

static void write_newest(struct snapshot *snapshot, const char *kind, unsigned role, unsigned most) {
    struct recent_call cursor = {.start = UINT64_MAX};
    for (unsigned count = 0; count < most && step_back(&cursor, role); count++)
        snapshot_call(snapshot, kind, (const struct record *)cursor.record, cursor.start);
}

/* Their descriptors may have changed since, so only their pointers are looked up. The driver still answers that. */
static void write_computations(struct note_writer *notes, const struct driver *driver) {
    struct recent_call cursor = {.start = UINT64_MAX};
    for (unsigned count = 0; count < COMPUTATIONS_SHOWN && step_back(&cursor, API_COMPUTES); count++) {
        const struct record *record = (const struct record *)cursor.record;
        note_call(notes, "computation", record, cursor.start);
        driver_describe_pointers(driver, record, &api->functions[record->function], notes);
    }
}

void recent_snapshot(struct snapshot *snapshot, const struct driver *driver) {
    write_newest(snapshot, "wait", API_WAIT, WAITS_SHOWN);
    write_newest(snapshot, "launch", API_LAUNCH, LAUNCHES_SHOWN);
    write_computations(snapshot->notes, driver);
}
