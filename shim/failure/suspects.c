#include "shim/failure/suspects.h"

#include "shim/os/process.h"
#include "shim/track/recent.h"

enum { LAUNCHES_SHOWN = 24, COMPUTATIONS_SHOWN = 6, WAITS_SHOWN = 12 };

static void write_newest(struct snapshot *snapshot, const char *kind, unsigned role, unsigned most) {
    struct recent_call cursor = {.stamp.start = UINT64_MAX};
    for (unsigned count = 0; count < most && recent_step_back(&cursor, role); count++)
        snapshot_call(snapshot, kind, (const struct record *)cursor.record, cursor.stamp.start);
}

/* Their descriptors may have changed since, so only their pointers are looked up. The driver still answers that. */
static void write_computations(struct note_writer *notes, const struct driver *driver) {
    struct recent_call cursor = {.stamp.start = UINT64_MAX};
    for (unsigned count = 0; count < COMPUTATIONS_SHOWN && recent_step_back(&cursor, API_COMPUTES); count++) {
        const struct record *record = (const struct record *)cursor.record;
        note_call(notes, "computation", record, cursor.stamp.start);
        driver_describe_pointers(driver, record, &api->functions[record->function], notes);
    }
}

void suspects_describe(struct snapshot *snapshot, const struct driver *driver) {
    write_newest(snapshot, "wait", API_WAIT, WAITS_SHOWN);
    write_newest(snapshot, "launch", API_LAUNCH, LAUNCHES_SHOWN);
    write_computations(snapshot->notes, driver);
}
