/* What a returned call means for the job's state, as the shim keeps it. Every way through the wrapper ends here. */
#pragma once

#include "shim/track/launch_log.h"
#include "shim/track/objects.h"
#include "shim/track/recent.h"
#include "shim/track/thread.h"

struct ended_call {
    struct thread *thread;
    const struct slot *slot;
    const struct record *record;
    uint64_t start;
};

/* Finds the call's effects in the API table, and applies all but effect_queueing(). */
void apply_effects(const struct ended_call *call);

/* ---- Each effect alone, for an entry that knows which one a successful call has ---- */

ALWAYS_INLINE void effect_computation(const struct ended_call *call) {
    recent_remember(call->record, call->start);
}

/* A launch, a wait or an event has its effect in two halves, around the real call. Both are also for a failed one. */
ALWAYS_INLINE void prepare_queueing(struct thread *thread, const struct slot *slot, struct record *record,
                                    unsigned depth) {
    thread->log_numbers[depth] = launch_log_begin(thread, slot, record);
}

ALWAYS_INLINE void effect_queueing(const struct ended_call *call) {
    launch_log_end(call->thread->log_numbers[call->record->depth], call->thread, call->slot, call->record);
}

/* Also for a failed call. */
void effect_object_changes(const struct ended_call *call);
