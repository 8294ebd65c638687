/* The wrapper behind every slot: one general path, and quicker ones for quiet calls and plain setters. */
#include "shim/aftermath.h"
#include "shim/arguments.h"
#include "shim/driver.h"
#include "shim/library.h"
#include "shim/objects.h"
#include "shim/open_call.h"
#include "shim/system.h"
#include "shim/trace_file.h"

/* For thunks.S. */
uint64_t wrap_call(struct slot *slot, const uint64_t *frame);

ALWAYS_INLINE uint64_t call_real(const struct slot *slot, const uint64_t *frame) {
    return abi_invoke(slot->real, frame, slot->stack_words);
}

/* ---- Logged calls ---- */

ALWAYS_INLINE unsigned flags_for(const struct api_function *function) {
    return function->flags & API_INSTANT ? 0 : RECORD_TIMED;
}

static void finish(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                   uint64_t unread, uint64_t result) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    uint64_t start = thread->levels[depth].start;
    uint64_t duration = flags_for(function) ? max_u64(clock_ticks(), thread->last_start) - start : 0;
    int32_t status = function->flags & API_VERSION ? 0 : (int32_t)result;
    bool logged = !(function->flags & API_QUIET) || settings.record_all || status_is_failure(function, status) ||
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
        finish(thread, slot, frame, depth, unread, result);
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
    arguments_pack(record, slot, frame, thread, depth, flags_for(function));
    uint64_t unread = function->pointees ? arguments_read_before(record, OPEN_RECORD_ROOM, function, frame, thread) : 0;
    open_logged(thread, slot, frame, depth);
    return finish_logged(thread, slot, frame, depth, unread, call_real(slot, frame));
}

/* Whether a call ended as nearly all do: with success, and with the thread as it left it. */
ALWAYS_INLINE bool went_smoothly(const struct thread *thread, unsigned depth, uint64_t result) {
    return LIKELY(!(uint32_t)result && !thread->attention && thread->depth == depth + 1 && thread == this_thread &&
                  is_current(thread));
}

ALWAYS_INLINE bool went_smoothly_in(const struct thread *thread, const uint64_t *frame, unsigned depth,
                                    uint64_t result) {
    return went_smoothly(thread, depth, result) && LIKELY(thread->levels[depth].frame == frame);
}

/* call_general() for the usual course of most logged calls. It reads only the slot unless it must read more. */
HOT OUT_OF_LINE static uint64_t call_plain(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                           unsigned depth) {
    struct record *record = open_record(thread, depth);
    bool timed = !(slot->function_flags & API_INSTANT);
    thread->counts[slot->function_id]++;
    set_busy(thread, true);
    arguments_pack(record, slot, frame, thread, depth, timed ? RECORD_TIMED : 0);
    uint64_t unread =
        slot->has_pointees ? arguments_read_before(record, OPEN_RECORD_ROOM, slot->function, frame, thread) : 0;
    open_logged(thread, slot, frame, depth);
    if (!thread->shares_lane)
        lane_foresee(thread->lane);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly_in(thread, frame, depth, result))
        return finish_logged(thread, slot, frame, depth, slot->has_pointees ? unread : slot->function->pointees,
                             result);
    set_busy(thread, true);
    uint64_t start = thread->levels[depth].start;
    uint64_t duration = timed ? max_u64(clock_ticks(), thread->last_start) - start : 0;
    if (unread)
        record = arguments_read_after(record, slot->function, unread, frame, thread);
    if (slot->function_flags & RECENT_ROLES)
        recent_remember(record, slot, start);
    if (slot->changes_objects)
        objects_apply(record, slot->function, start);
    move_to_lane(thread, record, duration, depth);
    set_busy(thread, false);
    return result;
}

/* The same for a setter of plain values, called by the job itself. */
HOT OUT_OF_LINE static uint64_t call_setter(struct thread *thread, const struct slot *slot, const uint64_t *frame) {
    struct record *record = open_record(thread, 0);
    thread->counts[slot->function_id]++;
    set_busy(thread, true);
    arguments_pack(record, slot, frame, thread, 0, 0);
    open_logged(thread, slot, frame, 0);
    struct object *object = objects_foresee(frame[ABI_FIRST_INT], slot->subject_kind);
    lane_foresee(thread->lane);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly_in(thread, frame, 0, result))
        return finish_logged(thread, slot, frame, 0, 0, result);
    set_busy(thread, true);
    objects_apply_setter(object, record, slot->function, thread->levels[0].start);
    move_to_lane(thread, record, 0, 0);
    set_busy(thread, false);
    return result;
}

/* ---- Quiet calls ---- */

/* Writes the open call but for its words. The level comes first: a signal handler's call that overwrites the words
 * before set_depth() has then overwritten the level too, which resume() notices. */
ALWAYS_INLINE uint64_t *begin_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                    unsigned depth) {
    struct record *record = open_record(thread, depth);
    describe_level(thread, slot, frame, depth, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    record_begin(record, slot, depth, RECORD_WORDS);
    return (uint64_t *)(record + 1);
}

OUT_OF_LINE static uint64_t finish_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                         unsigned depth, uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    if (!status_is_failure(slot->function, (int32_t)result) && (depth || !thread->attention)) {
        set_depth(thread, depth);
        return result;
    }
    set_busy(thread, true);
    arguments_pack(open_record(thread, depth), slot, frame, thread, depth, flags_for(slot->function));
    if (!thread->levels[depth].start)
        thread->levels[depth].start = take_start(thread, depth);
    finish(thread, slot, frame, depth, slot->function->pointees, result);
    set_busy(thread, false);
    return result;
}

ALWAYS_INLINE uint64_t call_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                  unsigned depth) {
    struct record *record = open_record(thread, depth);
    describe_level(thread, slot, frame, depth, 0);
    arguments_pack(record, slot, frame, thread, depth, 0);
    set_depth(thread, depth + 1);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly(thread, depth, result))
        return finish_quiet(thread, slot, frame, depth, result);
    set_depth(thread, depth);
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
    slot_choose_path(slot);
    set_busy(thread, false);
    discretion_end(saved);
}

/* One of our own questions; or else a signal handler has interrupted the shim, and may even have jumped out of it. */
OUT_OF_LINE static uint64_t call_while_busy(const struct slot *slot, const uint64_t *frame) {
    if (!discretion_encloses(frame))
        count_loss(LOSS_DROPPED_CALLS, 1);
    return call_real(slot, frame);
}

OUT_OF_LINE static uint64_t wrap_any_call(struct slot *slot, const uint64_t *frame) {
    struct thread *thread = this_thread;
    if (UNLIKELY(!thread || !is_current(thread)) && !(thread = thread_current()))
        return call_real(slot, frame);
    if (UNLIKELY(thread->busy))
        return call_while_busy(slot, frame);
    unsigned depth = thread->depth ? live_depth(thread, frame) : 0;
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

/* Whether the quick paths may be taken. */
ALWAYS_INLINE bool is_ready(const struct thread *thread) {
    return LIKELY(thread && !thread->busy && !thread->shares_lane && is_current(thread));
}

/* Whether the thread's innermost call is still under way, and this one is a new call inside it. */
ALWAYS_INLINE bool can_nest(const struct thread *thread, const struct slot *slot, const uint64_t *frame) {
    const struct level *outer = &thread->levels[thread->depth - 1];
    return LIKELY(thread->depth < TRACE_MAX_DEPTH && outer->slot->function_id != slot->function_id &&
                  !was_unwound(thread, outer, frame));
}

HOT OUT_OF_LINE static uint64_t count_and_call_quiet(struct thread *thread, const struct slot *slot,
                                                     const uint64_t *frame) {
    thread->counts[slot->function_id]++;
    return call_quiet(thread, slot, frame, thread->depth);
}

HOT uint64_t wrap_call(struct slot *slot, const uint64_t *frame) {
    struct thread *thread = this_thread;
    uint8_t path = __atomic_load_n(&slot->path, __ATOMIC_RELAXED);
    if (!is_ready(thread) || (thread->depth && !can_nest(thread, slot, frame)))
        return wrap_any_call(slot, frame);
    if (path == PATH_SETTER && !thread->depth)
        return call_setter(thread, slot, frame);
    if (LIKELY(path == PATH_PLAIN || path == PATH_SETTER))
        return call_plain(thread, slot, frame, thread->depth);
    return path == PATH_QUIET ? count_and_call_quiet(thread, slot, frame) : wrap_any_call(slot, frame);
}

#if defined(__x86_64__)
typedef uint64_t word;
uint64_t wrap_quiet(word a, word b, word c, word d, word e, word f, double slot_bits);

ALWAYS_INLINE struct slot *slot_from_bits(double bits) {
    struct slot *slot;
    memcpy(&slot, &bits, sizeof bits);
    return slot;
}

OUT_OF_LINE static uint64_t wrap_quiet_slowly(word a, word b, word c, word d, word e, word f, double slot_bits) {
    uint64_t frame[ABI_FIRST_STACK] = {[ABI_FIRST_INT] = a, b, c, d, e, f};
    frame[ABI_RETURN_ADDRESS] = (uintptr_t)__builtin_return_address(0);
    return wrap_any_call(slot_from_bits(slot_bits), frame);
}

/* The frame was left without its arguments; the open call has them. */
OUT_OF_LINE static uint64_t finish_quiet_words(struct thread *thread, uint64_t *frame, unsigned depth,
                                               uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    memcpy(frame + ABI_FIRST_INT, open_record(thread, depth) + 1, ABI_INT_WORDS * sizeof *frame);
    return finish_quiet(thread, thread->levels[depth].slot, frame, depth, result);
}

ALWAYS_INLINE uint64_t call_with_words(word a, word b, word c, word d, word e, word f, struct thread *thread,
                                       const struct slot *slot, uint64_t *frame, unsigned depth) {
    thread->counts[slot->function_id]++;
    frame[ABI_RETURN_ADDRESS] = (uintptr_t)__builtin_return_address(0);
    volatile word *words = begin_quiet(thread, slot, frame, depth); /* volatile: vector stores would cost more */
    words[0] = a, words[1] = b, words[2] = c, words[3] = d, words[4] = e, words[5] = f;
    set_depth(thread, depth + 1);

    uint64_t result = ((word(*)(word, word, word, word, word, word))slot->real)(a, b, c, d, e, f);

    if (!went_smoothly(thread, depth, result))
        return finish_quiet_words(thread, frame, depth, result);
    set_depth(thread, depth);
    return result;
}

HOT OUT_OF_LINE static uint64_t quiet_outermost(word a, word b, word c, word d, word e, word f, double slot_bits) {
    uint64_t frame[ABI_FIRST_STACK];
    return call_with_words(a, b, c, d, e, f, this_thread, slot_from_bits(slot_bits), frame, 0);
}

HOT OUT_OF_LINE static uint64_t quiet_nested(word a, word b, word c, word d, word e, word f, double slot_bits) {
    uint64_t frame[ABI_FIRST_STACK];
    if (!can_nest(this_thread, slot_from_bits(slot_bits), frame))
        return wrap_quiet_slowly(a, b, c, d, e, f, slot_bits);
    return call_with_words(a, b, c, d, e, f, this_thread, slot_from_bits(slot_bits), frame, this_thread->depth);
}

/* Four calls in five of a training step come here, with their arguments still in the registers. */
HOT uint64_t wrap_quiet(word a, word b, word c, word d, word e, word f, double slot_bits) {
    if (!is_ready(this_thread))
        return wrap_quiet_slowly(a, b, c, d, e, f, slot_bits);
    if (this_thread->depth)
        return quiet_nested(a, b, c, d, e, f, slot_bits);
    return quiet_outermost(a, b, c, d, e, f, slot_bits);
}
#endif
