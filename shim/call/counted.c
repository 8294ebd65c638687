#include "shim/call/counted.h"

#include "shim/track/arguments.h"

OUT_OF_LINE uint64_t finish_counted(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                                    unsigned depth, uint64_t result) {
    if (!status_is_failure(slot->function, status_of(slot, result)) && (depth || !thread->has_pending)) {
        set_depth(thread, depth);
        return result;
    }
    set_busy(thread, true);
    arguments_pack(open_record(thread, depth), slot, frame, thread, depth);
    if (!thread->levels[depth].start)
        thread->levels[depth].start = take_start(thread, depth);
    finish_call(thread, slot, frame, depth, slot->function->pointees, result);
    set_busy(thread, false);
    return result;
}

HOT uint64_t call_counted(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth) {
    struct record *record = open_record(thread, depth);
    describe_level(thread, slot, frame, depth, 0);
    arguments_pack(record, slot, frame, thread, depth);
    set_depth(thread, depth + 1);

    uint64_t result = call_real(slot, frame);

    if (!went_smoothly(thread, frame, depth, result))
        return resume(thread, frame, depth) ? finish_counted(thread, slot, frame, depth, result) : result;
    set_depth(thread, depth);
    return result;
}
