#include "shim/failure/suspects.h"

#include "shim/os/process.h"
#include "shim/track/launch_log.h"
#include "shim/track/recent.h"

enum { COMPUTATIONS_SHOWN = 6 };

/* Their descriptors may have changed since, so only their pointers are looked up. The driver still answers that. */
static void write_computations(struct note_writer *notes, const struct driver *driver) {
    struct recent_call cursor = {.start = UINT64_MAX};
    for (unsigned count = 0; count < COMPUTATIONS_SHOWN && recent_step_back(&cursor); count++) {
        const struct record *record = (const struct record *)cursor.record;
        note_call(notes, "computation", record, cursor.start);
        note_add_int(notes, "log_position", (int64_t)cursor.log_position);
        driver_describe_pointers(driver, record, &api->functions[record->function], notes);
    }
}

void suspects_describe(struct note_writer *notes, const struct driver *driver) {
    uint64_t context = 0;
    if (driver->cuCtxGetCurrent)
        driver->cuCtxGetCurrent(&context);
    launch_log_note_death(notes, context);
    write_computations(notes, driver);
}
