#include "shim/failure/examine.h"

#include "shim/failure/incident.h"
#include "shim/failure/later_successes.h"
#include "shim/trace/mapping.h"
#include "shim/trace/room.h"

static void examine_outermost(struct thread *thread, struct record *record, const struct api_function *function,
                              uint64_t start) {
    bool fruitless = status_is_failure(function, record->status) || record_found_nothing(record, function);
    if (!fruitless && thread->watch_count)
        later_successes_add(thread, record, function, start);
    if (fruitless || thread->inner_count || (function->flags & API_LANDMARK))
        incident_pin(thread, record, function, start);
    thread->inner_count = thread->message_length = 0;
    thread->has_pending = thread->watch_count != 0;
}

void examine_call(struct thread *thread, struct record *record, const struct api_function *function, uint64_t start) {
    bool failed = status_is_failure(function, record->status);
    uint64_t *failures = (uint64_t *)region_start(REGION_FAILURE_COUNTS) + function->id;
    if (failed && room_claim(failures, sizeof *failures, FOR_FAILURES))
        __atomic_fetch_add(failures, 1, __ATOMIC_RELAXED);
    if (record->depth == 0)
        examine_outermost(thread, record, function, start);
    else if (failed)
        incident_note_inner_failure(thread, record, function, start);
    else if (function->flags & API_LANDMARK)
        incident_pin(thread, record, function, start);
}
