/* The one wrapper behind every slot. */
#include "common/abi.h"
#include "shim/allocations.h"
#include "shim/arguments.h"
#include "shim/clock.h"
#include "shim/driver.h"
#include "shim/incident.h"
#include "shim/library.h"
#include "shim/objects.h"
#include "shim/process.h"
#include "shim/recent.h"
#include "shim/sequel.h"
#include "shim/system.h"
#include "shim/trace_file.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))

/* The room for a record in an open call, less what arguments_pack() may write past it. */
enum { OPEN_RECORD_ROOM = sizeof((struct open_call *)0)->record - 4 };
enum { SPECIAL_ROLES = API_LOOKUP | API_LAUNCH | API_COMPUTES | API_WAIT | API_ALLOCATES | API_FREES | API_LANDMARK };

uint64_t wrap_call(unsigned index, const uint64_t *frame);

ALWAYS_INLINE uint64_t call_real(const struct slot *slot, const uint64_t *frame) {
    return abi_invoke(slot->real, frame, slot->function->stack_words);
}

ALWAYS_INLINE bool is_current(const struct thread *thread) {
    return thread->generation == __atomic_load_n(&process->generation, __ATOMIC_RELAXED);
}

ALWAYS_INLINE struct record *open_record(const struct thread *thread, unsigned depth) {
    return (struct record *)thread->open->calls[depth].record;
}

/* The fences keep the compiler from moving stores past the point where a kill or a signal handler sees them. */
ALWAYS_INLINE void set_depth(struct thread *thread, unsigned depth) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->open->depth = thread->depth = depth;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

ALWAYS_INLINE void set_busy(struct thread *thread, bool busy) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = busy;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Starts never go back within a thread, and an inner call starts after its outer one, so sorting restores the tree. */
OUT_OF_LINE uint64_t inner_start(struct thread *thread, unsigned depth, uint64_t start) {
    for (unsigned outer = 0; outer < depth; outer++) {
        if (!thread->levels[outer].start)
            thread->open->calls[outer].start = thread->levels[outer].start = start;
        start = max_u64(start, thread->levels[outer].start + 1);
    }
    return start;
}

ALWAYS_INLINE uint64_t take_start(struct thread *thread, unsigned depth) {
    uint64_t start = max_u64(clock_ticks(), thread->last_start);
    if (UNLIKELY(start > __atomic_load_n(&trace_clock.next_calibration, __ATOMIC_RELAXED)))
        clock_calibrate();
    return thread->last_start = depth ? inner_start(thread, depth, start) : start;
}

/* Moves a call from the open stack to the lane. A kill finds it in one of the two, but for a single instruction. */
ALWAYS_INLINE void log_call(struct thread *thread, const struct record *record, uint64_t duration, unsigned depth) {
    struct lane *lane = thread->lane;
    if (UNLIKELY(lane->shared) && !lock_take(&process->shared_lane_lock)) {
        count_loss(LOSS_DROPPED_CALLS, 1);
        set_depth(thread, depth);
        return;
    }
    lane_write(lane, record, thread->levels[depth].start, duration);
    set_depth(thread, depth);
    lane_publish(lane);
    if (UNLIKELY(lane->shared))
        lock_release(&process->shared_lane_lock);
}

/* ---- Calls that an exception, a longjmp or a cancellation has left ---- */

OUT_OF_LINE void abandon_down_to(struct thread *thread, unsigned depth) {
    set_busy(thread, true);
    while (thread->depth > depth) {
        struct record *record = open_record(thread, thread->depth - 1);
        if (record->flags & RECORD_WORDS || record->size < sizeof *record || record->size > OPEN_RECORD_ROOM) {
            set_depth(thread, thread->depth - 1);
        } else {
            record->flags |= RECORD_UNRETURNED;
            log_call(thread, record, 0, thread->depth - 1);
        }
    }
    if (depth == 0)
        thread->inner_count = thread->message_length = 0;
    set_busy(thread, false);
}

void thread_abandon_calls(struct thread *thread) {
    abandon_down_to(thread, 0);
}

__attribute__((no_sanitize("address"))) static inline bool
was_unwound(const struct thread *thread, const struct level *level, const uint64_t *frame) {
    if (level->frame < frame + ABI_FIRST_STACK) /* an inner call's frame lies wholly below the outer one's */
        return true;
    /* Deeper calls since the unwinding have written over the old frame. Another stack may be gone: do not look. */
    return thread_stack_holds(thread, level->frame) && level->frame[ABI_RETURN_ADDRESS] != level->return_address;
}

ALWAYS_INLINE unsigned live_depth(struct thread *thread, const uint64_t *frame) {
    unsigned depth = thread->depth;
    while (depth && UNLIKELY(was_unwound(thread, &thread->levels[depth - 1], frame)))
        depth--;
    if (UNLIKELY(depth != thread->depth))
        abandon_down_to(thread, depth);
    return depth;
}

/* ---- After the call ---- */

/* The address is translated, never the name: one name has several signatures, by version and stream flag. */
static void hand_out_wrapper(const uint64_t *frame) {
    const char *name = (const char *)frame[ABI_FIRST_INT];
    uintptr_t *result = (uintptr_t *)frame[ABI_FIRST_INT + 1];
    const struct slot *slot = name && result && *result ? slot_of_real(*result, name) : NULL;
    if (slot)
        *result = slot_wrapper(slot);
}

static void play_special_role(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                              const struct record *record, uint64_t start) {
    const struct api_function *function = slot->function;
    if (function->flags & API_LOOKUP)
        hand_out_wrapper(frame);
    else if (function->flags & (API_LAUNCH | API_COMPUTES | API_WAIT))
        recent_remember(record, function, start);
    else if (function->flags & (API_ALLOCATES | API_FREES))
        allocations_update(thread, record, function);
    else if (driver_is_init(function))
        driver_after_init();
}

/* Everything that a plain success does not need. Returns the record, which may have moved to a larger buffer. */
OUT_OF_LINE struct record *examine(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                   struct record *record, uint64_t unread) {
    const struct api_function *function = slot->function;
    uint64_t start = thread->levels[record->depth].start;
    bool failed = status_is_failure(function, record->status), outermost = record->depth == 0;
    copy_record(thread->record, record, record->size);
    record = (struct record *)thread->record;
    arguments_read_after(record, function, unread, frame, thread);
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

ALWAYS_INLINE void finish(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                          uint64_t unread, uint64_t result) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    uint64_t start = thread->levels[depth].start, duration = 0;
    int32_t status = function->flags & API_VERSION ? 0 : (int32_t)result;
    bool logged = !(function->flags & API_QUIET) || settings.record_all || status_is_failure(function, status) ||
                  (depth == 0 && thread->inner_count);
    if (!(function->flags & API_INSTANT)) {
        duration = max_u64(clock_ticks(), thread->last_start) - start;
        record->flags = RECORD_TIMED;
    }
    record->status = status;
    if (unread || status || thread->attention || (function->flags & SPECIAL_ROLES))
        record = examine(thread, slot, frame, record, logged ? unread : 0);
    if (function->changes)
        objects_apply(record, function, start);
    if (logged)
        log_call(thread, record, duration, depth);
    else
        set_depth(thread, depth);
}

/* ---- The two paths ---- */

ALWAYS_INLINE void push_level(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                              uint64_t start) {
    thread->levels[depth] = (struct level){frame, frame[ABI_RETURN_ADDRESS], slot, start};
    thread->open->calls[depth].start = start;
    set_depth(thread, depth + 1);
}

/* Returns false if the call no longer has its level: the process has forked, or the thread has switched stacks. */
ALWAYS_INLINE bool resume(struct thread *thread, const uint64_t *frame, unsigned depth) {
    if (UNLIKELY(thread != this_thread || !is_current(thread) || thread->depth <= depth ||
                 thread->levels[depth].frame != frame))
        return false;
    if (UNLIKELY(thread->depth > depth + 1))
        abandon_down_to(thread, depth + 1);
    return true;
}

OUT_OF_LINE uint64_t call_logged(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                 unsigned depth) {
    const struct api_function *function = slot->function;
    struct record *record = open_record(thread, depth);
    set_busy(thread, true);
    if (UNLIKELY(function->flags & API_LANDMARK) && driver_is_init(function))
        driver_before_init(slot->library);
    arguments_pack(record, slot, frame, thread, depth);
    uint64_t unread = function->pointees ? arguments_read_before(record, OPEN_RECORD_ROOM, function, frame, thread) : 0;
    push_level(thread, slot, frame, depth, take_start(thread, depth));
    set_busy(thread, false);

    uint64_t result = call_real(slot, frame);

    if (resume(thread, frame, depth)) {
        set_busy(thread, true);
        finish(thread, slot, frame, depth, unread, result);
        set_busy(thread, false);
    }
    return result;
}

OUT_OF_LINE uint64_t finish_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                                  uint64_t result) {
    if (!resume(thread, frame, depth))
        return result;
    if (!status_is_failure(slot->function, (int32_t)result) && (depth || !thread->attention)) {
        set_depth(thread, depth);
        return result;
    }
    set_busy(thread, true);
    arguments_pack(open_record(thread, depth), slot, frame, thread, depth);
    if (!thread->levels[depth].start)
        thread->levels[depth].start = take_start(thread, depth);
    finish(thread, slot, frame, depth, slot->function->pointees, result);
    set_busy(thread, false);
    return result;
}

ALWAYS_INLINE uint64_t call_quiet(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                  unsigned depth) {
    struct record *record = open_record(thread, depth);
    *record = (struct record){
        .function = slot->function_id, .library = slot->library_id, .depth = (uint8_t)depth, .flags = RECORD_WORDS};
    for (unsigned i = 0; i < ABI_INT_WORDS; i++) /* volatile: wider loads would stall on the entry's fresh stores */
        ((uint64_t *)(record + 1))[i] = ((const volatile uint64_t *)frame)[ABI_FIRST_INT + i];
    push_level(thread, slot, frame, depth, 0);

    uint64_t result = abi_invoke_registers(slot->real, frame);

    if (UNLIKELY((uint32_t)result || thread->attention || thread->depth != depth + 1 || !is_current(thread)))
        return finish_quiet(thread, slot, frame, depth, result);
    set_depth(thread, depth);
    return result;
}

/* A slot's first call: the library is ready for questions now, and the slot can take its path. */
OUT_OF_LINE void greet(struct thread *thread, struct slot *slot) {
    struct discretion saved = discretion_begin();
    set_busy(thread, true);
    __atomic_store_n(&slot->library->greeted, true, __ATOMIC_RELAXED);
    /* The driver is left alone until the job starts it. */
    if (slot->library->family != API_CUDA && thread_has_stack(thread, STACK_FOR_LIBRARY_CALL))
        library_learn_version(slot->library);
    __atomic_store_n(&slot->path, slot_path_for(slot->function), __ATOMIC_RELAXED);
    set_busy(thread, false);
    discretion_end(saved);
}

uint64_t wrap_call(unsigned index, const uint64_t *frame) {
    struct slot *slot = &slots[index];
    struct thread *thread = this_thread;
    if (UNLIKELY(!thread || !is_current(thread)) && !(thread = thread_current()))
        return call_real(slot, frame);
    if (UNLIKELY(thread->busy))
        return call_real(slot, frame);
    unsigned depth = thread->depth ? live_depth(thread, frame) : 0;
    if (depth) {
        /* libcudnn forwards each call to the same name in a sub-library; that is one call, not two. */
        const struct slot *outer = thread->levels[depth - 1].slot;
        if (outer->function_id == slot->function_id && outer != slot)
            return call_real(slot, frame);
    }
    if (UNLIKELY(thread->lane->shared))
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
    return call_logged(thread, slot, frame, depth);
}
