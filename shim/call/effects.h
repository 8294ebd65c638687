/* What a returned call means for the job's state, as the shim keeps it. Every way through the wrapper ends here. */
#pragma once

#include "shim/track/objects.h"
#include "shim/track/recent.h"
#include "shim/track/thread.h"

struct ended_call {
    struct thread *thread;
    const struct slot *slot;
    const struct record *record;
    uint64_t start;
};

/* Finds the call's effects in the API table, and applies them. */
void apply_effects(const struct ended_call *call);

/* ---- Each effect alone, for an entry that knows which one a successful call has ---- */

/* `key` is the call's recent_key(). */
ALWAYS_INLINE void effect_launch(const struct ended_call *call, uint64_t key) {
    recent_remember_launch(key, call->record, call->slot, call->start);
}

ALWAYS_INLINE void effect_computation(const struct ended_call *call) {
    recent_remember(call->record, call->slot, call->start);
}

/* Also for a failed call. */
void effect_object_changes(const struct ended_call *call);
