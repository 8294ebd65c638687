#include "shim/call/wrapper.h"

#include "shim/call/counted.h"
#include "shim/call/recording.h"
#include "shim/call/transparent.h"
#include "shim/library/library.h"
#include "shim/trace/mapping.h"
#include "shim/watch/watcher.h"

static enum slot_path path_for(const struct slot *slot) {
    if (api_libraries[slot->function->family].is_transparent)
        return PATH_TRANSPARENT;
    return slot->policy == POLICY_COUNTED ? PATH_COUNTED : PATH_LOGGED;
}

/* A slot's first call: the library is ready for questions now, and the slot can take its path. */
OUT_OF_LINE static void on_first_call(struct thread *thread, struct slot *slot) {
    struct job_state saved = job_state_save();
    set_busy(thread, true);
    __atomic_store_n(&slot->library->called, true, __ATOMIC_RELAXED);
    /* The driver is left alone until the job starts it. */
    if (slot->library->family != API_CUDA && stack_has_room(&thread->stack, STACK_FOR_LIBRARY_CALL))
        library_learn_version(slot->library);
    __atomic_store_n(&slot->entry, slot->usual_entry, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->path, path_for(slot), __ATOMIC_RELAXED);
    watcher_notice_calls();
    set_busy(thread, false);
    job_state_restore(saved);
}

/* One of our own questions; or else a signal handler has interrupted the shim, and may even have jumped out of it. */
OUT_OF_LINE static uint64_t call_while_busy(const struct slot *slot, const uint64_t *frame) {
    if (!called_by_shim(frame))
        count_loss(LOSS_DROPPED_CALLS, 1);
    return call_real(slot, frame);
}

HOT uint64_t wrap_call(struct slot *slot, const uint64_t *frame, const uint64_t *place) {
    if (UNLIKELY(slot->policy == POLICY_DORMANT)) /* only on a machine whose thunks all lead here */
        return call_real(slot, frame);
    struct thread *thread = this_thread;
    if (UNLIKELY(!thread || !is_current(thread)) && !(thread = recording_thread()))
        return call_real(slot, frame);
    if (UNLIKELY(thread->busy))
        return call_while_busy(slot, frame);
    unsigned depth = thread->depth ? live_depth(thread, place ? place : frame) : 0;
    /* libcudnn forwards each call to the same name in a sub-library; that is one call, not two. */
    const struct slot *outer = depth ? thread->levels[depth - 1].slot : slot;
    if (outer != slot && outer->function_id == slot->function_id) {
        if (__atomic_load_n(&slot->forwarder, __ATOMIC_RELAXED) != outer)
            __atomic_store_n(&slot->forwarder, outer, __ATOMIC_RELAXED);
        return call_real(slot, frame);
    }
    if (UNLIKELY(thread->shares_lane))
        __atomic_fetch_add(&thread->counts[slot->function_id], 1, __ATOMIC_RELAXED);
    else
        thread->counts[slot->function_id]++;
    if (UNLIKELY(depth == TRACE_MAX_DEPTH)) {
        count_loss(LOSS_DROPPED_CALLS, 1);
        return call_real(slot, frame);
    }
    uint8_t path = __atomic_load_n(&slot->path, __ATOMIC_RELAXED);
    if (path == PATH_COUNTED)
        return call_counted(thread, slot, frame, depth);
    if (UNLIKELY(path == PATH_UNUSED))
        on_first_call(thread, slot);
    if (__atomic_load_n(&slot->path, __ATOMIC_RELAXED) == PATH_TRANSPARENT)
        return call_transparent(thread, slot, frame, depth);
    return call_logged(thread, slot, frame, depth);
}
