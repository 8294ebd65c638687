#include "shim/track/recent.h"

#include "shim/os/process.h"
#include "shim/trace/lane.h"
#include "shim/track/launch_log.h"

enum { RECENT_CALLS = 61 };

/* By function, under the recent lock. */
static struct recent_call calls[RECENT_CALLS];
static bool used;

void recent_start(void) {
    if (used)
        memset(calls, 0, sizeof calls);
    used = false;
}

HOT void recent_remember(const struct record *record, uint64_t start) {
    if (record->size > RECENT_RECORD_ROOM || !lock_take(&process->recent_lock))
        return;
    struct recent_call *call = &calls[record->function % RECENT_CALLS];
    call->start = start;
    call->log_position = launch_log_position();
    copy_record(call->record, record, record->size);
    used = true;
    lock_release(&process->recent_lock);
}

bool recent_step_back(struct recent_call *cursor) {
    const struct recent_call *best = NULL;
    if (!lock_take(&process->recent_lock))
        return false;
    for (const struct recent_call *call = calls; call < calls + RECENT_CALLS; call++)
        if (call->start < cursor->start && call->start > (best ? best->start : 0))
            best = call;
    if (best)
        *cursor = *best;
    lock_release(&process->recent_lock);
    return best != NULL;
}
