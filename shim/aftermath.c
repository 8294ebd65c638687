#include "shim/aftermath.h"

#include "shim/allocations.h"
#include "shim/arguments.h"
#include "shim/driver.h"
#include "shim/incident.h"
#include "shim/sequel.h"
#include "shim/trace_file.h"

/* The address is translated, never the name: one name has several signatures, by version and stream flag. */
static void hand_out_wrapper(const uint64_t *frame) {
    const char *name = (const char *)frame[ABI_FIRST_INT];
    uintptr_t *result = (uintptr_t *)frame[ABI_FIRST_INT + 1];
    const struct slot *slot = name && result && *result ? slot_of_real(*result, name) : NULL;
    /* This one is the door to the driver's private interface, which NVIDIA's own libraries get untouched. */
    if (slot && !same_text(slot->function->name, "cuGetExportTable"))
        *result = slot_wrapper(slot);
}

static void play_special_role(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                              const struct record *record, uint64_t start) {
    const struct api_function *function = slot->function;
    if (function->flags & API_LOOKUP)
        hand_out_wrapper(frame);
    else if (function->flags & (RECENT_ROLES))
        recent_remember(record, slot, start);
    else if (function->flags & (API_ALLOCATES | API_FREES))
        allocations_update(thread, record, function);
    else if (driver_is_init(function))
        driver_after_init();
}

struct record *examine_call(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                            struct record *record, uint64_t unread) {
    const struct api_function *function = slot->function;
    uint64_t start = thread->levels[record->depth].start;
    bool failed = status_is_failure(function, record->status), outermost = record->depth == 0;
    record = arguments_read_after(record, function, unread, frame, thread);
    if (record->status == 0 && (function->flags & SPECIAL_ROLES))
        play_special_role(thread, slot, frame, record, start);
    if (failed)
        __atomic_fetch_add((uint64_t *)region_start(REGION_FAILURE_COUNTS) + function->id, 1, __ATOMIC_RELAXED);
    if (failed && !outermost) {
        incident_note_inner_failure(thread, record, function, start);
    } else if (outermost) {
        bool fruitless = failed || record_found_nothing(record, function);
        if (!fruitless && thread->watch_count)
            sequel_add(thread, record, function, start);
        if (fruitless || thread->inner_count || (function->flags & API_LANDMARK))
            incident_pin(thread, record, function, start);
        thread->inner_count = thread->message_length = 0;
        thread->attention = thread->watch_count != 0;
    } else if (function->flags & API_LANDMARK) {
        incident_pin(thread, record, function, start);
    }
    return record;
}
