#include "shim/call/logged.h"

#include "shim/call/effects.h"
#include "shim/failure/driver_start.h"
#include "shim/failure/examine.h"
#include "shim/track/arguments.h"
#include "shim/track/communicators.h"

HOT void finish_call(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                     uint64_t unread, uint64_t result) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    uint64_t start = thread->levels[depth].start;
    uint64_t duration = is_timed(slot) ? max_u64(clock_ticks(), thread->last_start) - start : 0;
    record->status = status_of(slot, result);
    bool had_failure = status_is_failure(function, record->status) || (depth == 0 && thread->inner_count);
    bool followed = slot->policy >= POLICY_FOLLOWED;
    bool examined = record->status || thread->has_pending || slot->always_examined;
    if (!record->status)
        unread &= slot->followed;
    if (!followed && !had_failure)
        unread = 0;
    if (unread || examined)
        record = arguments_read_after(record, function, unread, frame, thread);
    struct ended_call ended = {thread, slot, record, start};
    if (followed && slot->queue.kind) /* first, so that the failure's context has the launch log as the call left it */
        effect_queueing(&ended);
    if (examined)
        examine_call(thread, record, function, start);
    if (followed)
        apply_effects(&ended);
    if (slot->policy == POLICY_LOGGED || had_failure)
        log_call(thread, record, duration, depth);
    else
        set_depth(thread, depth);
}

HOT uint64_t call_logged(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    set_busy(thread, true);
    if (driver_is_init(slot))
        driver_before_init(slot->library);
    arguments_pack(record, slot, frame, thread, depth);
    uint64_t unread = function->pointees;
    if (slot->followed)
        unread = arguments_read_before(record, OPEN_RECORD_ROOM, function, frame, thread);
    if (slot->function_flags & (API_WAIT | API_ALLOCATES))
        arguments_add_site(record, thread_site(thread));
    if ((slot->function_flags & API_COMMUNICATES) && slot->policy == POLICY_LOGGED) {
        arguments_add_site(record, process_runs_python() ? thread_site(thread)
                                                         : site_of_native_stack(&thread->stack, thread->notes));
        communicators_before(thread, slot, record, frame);
    }
    if (slot->queue.kind)
        prepare_queueing(thread, slot, record, depth);
    describe_level(thread, slot, frame, depth, take_start(thread, depth));
    set_depth(thread, depth + 1);
    set_busy(thread, false);
    if (!thread->shares_lane)
        lane_prefetch(thread->lane);

    uint64_t result = call_real(slot, frame);

    if (resume(thread, frame, depth)) {
        set_busy(thread, true);
        finish_call(thread, slot, frame, depth, unread, result);
        set_busy(thread, false);
    }
    return result;
}
