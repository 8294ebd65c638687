#include "shim/wrapper.h"

#include "shim/aftermath.h"
#include "shim/arguments.h"
#include "shim/driver.h"
#include "shim/library.h"
#include "shim/objects.h"
#include "shim/route.h"
#include "shim/system.h"
#include "shim/trace_file.h"

/* ---- Logged calls ---- */

void finish_call(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth, uint64_t unread,
                 uint64_t result) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    uint64_t start = thread->levels[depth].start;
    uint64_t duration = is_timed(slot) ? max_u64(clock_ticks(), thread->last_start) - start : 0;
    int32_t status = function->flags & API_VERSION ? 0 : (int32_t)result;
    bool logged = policy_of(function) == POLICY_LOGGED || status_is_failure(function, status) ||
                  (depth == 0 && thread->inner_count);
    record->status = status;
    record = examine_call(thread, slot, frame, record, logged ? unread : 0);
    if (function->changes)
        objects_apply(record, function, start);
    if (logged)
        log_call(thread, record, duration, depth);
    else
        set_depth(thread, depth);
}

/* After a call whose record was packed before it. */
OUT_OF_LINE static uint64_t finish_logged(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                          unsigned depth, uint64_t unread, uint64_t result) {
    if (resume(thread, frame, depth)) {
        set_busy(thread, true);
        finish_call(thread, slot, frame, depth, unread, result);
        set_busy(thread, false);
    }
    return result;
}

ALWAYS_INLINE void open_logged(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth) {
    describe_level(thread, slot, frame, depth, take_start(thread, depth));
    set_depth(thread, depth + 1);
    set_busy(thread, false);
}

OUT_OF_LINE static uint64_t call_general(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                         unsigned depth) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    set_busy(thread, true);
    if (UNLIKELY(function->flags & API_LANDMARK) && driver_is_init(function))
        driver_before_init(slot->library);
    arguments_pack(record, slot, frame, thread, depth);
    uint64_t unread = function->pointees ? arguments_read_before(record, OPEN_RECORD_ROOM, function, frame, thread) : 0;
    open_logged(thread, slot, frame, depth);
    return finish_logged(thread, slot, frame, depth, unread, call_real(slot, frame));
}

/* call_general() for the usual course of a logged call that no quick entry has taken. */
HOT OUT_OF_LINE static uint64_t call_plain(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                           unsigned depth) {
    struct record *record = open_record(thread, depth);
    thread->counts[slot->function_id]++;
    set_busy(thread, true);
    arguments_pack(record, slot, frame, thread, depth);
    uint64_t unread =
        slot->followed ? arguments_read_before(record, OPEN_RECORD_ROOM, slot->function, frame, thread) : 0;
    open_logged(thread, slot, frame, depth);
    lane_foresee(thread->lane);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly(thread, frame, depth, result))
        return finish_logged(thread, slot, frame, depth, slot->followed ? unread : slot->function->pointees, result);
    set_busy(thread, true);
    uint64_t start = thread->levels[depth].start;
    uint64_t duration = is_timed(slot) ? max_u64(clock_ticks(), thread->last_start) - start : 0;
    if (unread)
        record = arguments_read_after(record, slot->function, unread, frame, thread);
    if (slot->function_flags & RECENT_ROLES)
        recent_remember(record, slot, start);
    if (slot->function->changes)
        objects_apply(record, slot->function, start);
    move_to_lane(thread, record, duration, depth);
    set_busy(thread, false);
    return result;
}

/* ---- Choosing the path ---- */

/* A slot's first call: the library is ready for questions now, and the slot can take its path. */
OUT_OF_LINE static void greet(struct thread *thread, struct slot *slot) {
    struct discretion saved = discretion_begin();
    set_busy(thread, true);
    __atomic_store_n(&slot->library->greeted, true, __ATOMIC_RELAXED);
    /* The driver is left alone until the job starts it. */
    if (slot->library->family != API_CUDA && thread_has_stack(thread, STACK_FOR_LIBRARY_CALL))
        library_learn_version(slot->library);
    route_choose(slot);
    set_busy(thread, false);
    discretion_end(saved);
}

/* One of our own questions; or else a signal handler has interrupted the shim, and may even have jumped out of it. */
OUT_OF_LINE static uint64_t call_while_busy(const struct slot *slot, const uint64_t *frame) {
    if (!discretion_encloses(frame))
        count_loss(LOSS_DROPPED_CALLS, 1);
    return call_real(slot, frame);
}

OUT_OF_LINE static uint64_t wrap_any_call(struct slot *slot, const uint64_t *frame, const uint64_t *origin) {
    struct thread *thread = this_thread;
    if (UNLIKELY(!thread || !is_current(thread)) && !(thread = thread_current()))
        return call_real(slot, frame);
    if (UNLIKELY(thread->busy))
        return call_while_busy(slot, frame);
    unsigned depth = thread->depth ? live_depth(thread, origin) : 0;
    /* libcudnn forwards each call to the same name in a sub-library; that is one call, not two. */
    const struct slot *outer = depth ? thread->levels[depth - 1].slot : slot;
    if (outer != slot && outer->function_id == slot->function_id) {
        slot_note_forwarder(slot, outer);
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
    if (path == PATH_QUIET)
        return call_quiet(thread, slot, frame, depth);
    if (UNLIKELY(path == PATH_UNUSED))
        greet(thread, slot);
    return call_general(thread, slot, frame, depth);
}

HOT uint64_t wrap_call(struct slot *slot, const uint64_t *frame, const uint64_t *origin) {
    origin = origin ? origin : frame;
    struct thread *thread = this_thread;
    uint8_t path = __atomic_load_n(&slot->path, __ATOMIC_RELAXED);
    if (LIKELY(path == PATH_PLAIN && is_ready(thread) && (!thread->depth || can_nest(thread, slot, origin))))
        return call_plain(thread, slot, frame, thread->depth);
    return wrap_any_call(slot, frame, origin);
}
