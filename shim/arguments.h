/* Turns a call's frame into its record. */
#pragma once

#include "common/abi.h"
#include "common/record.h"
#include "shim/thread.h"

static inline void record_begin(struct record *record, const struct slot *slot, unsigned depth, unsigned flags) {
    uint64_t start = slot->record_start | (uint64_t)depth << 8 * offsetof(struct record, depth) |
                     (uint64_t)flags << 8 * offsetof(struct record, flags);
    memcpy(record, &start, sizeof start);
}

/* A narrow value's upper half is noise, which the next value overwrites. */
static inline uint8_t *pack_word(uint8_t *at, uint64_t word, uint64_t *wide) {
    memcpy(at, &word, sizeof word);
    at += 4 + 4 * (*wide & 1);
    *wide >>= 1;
    return at;
}

/* Writes the header and each parameter's value. It may write past a short record's end, but stays in an open call. */
ALWAYS_INLINE void arguments_pack(struct record *record, const struct slot *slot, const uint64_t *frame,
                                  const struct thread *thread, unsigned depth, unsigned flags) {
    record_begin(record, slot, depth, flags);
    record->tid = thread->tid;
    record->status = 0;
    if (LIKELY(slot->in_order)) {
        uint8_t *at = (uint8_t *)(record + 1);
        uint64_t wide = slot->wide;
#pragma GCC unroll 8
        for (unsigned i = 0; i < ABI_INT_WORDS; i++)
            at = pack_word(at, frame[ABI_FIRST_INT + i], &wide);
        for (unsigned i = 0, count = slot->stack_words; i < count; i++)
            at = pack_word(at, frame[ABI_FIRST_STACK + i], &wide);
        return;
    }
    const struct api_function *function = slot->function;
    for (const struct api_param *param = function->params, *end = param + function->param_count; param < end; param++)
        memcpy((uint8_t *)record + param->offset, &frame[param->word], sizeof *frame);
}

/* Before the call: adds the inputs that lie in the live stack, the only memory known to be readable.
 * Returns the parameters that are still to be read. */
uint64_t arguments_read_before(struct record *record, size_t room, const struct api_function *function,
                               const uint64_t *frame, const struct thread *thread);

/* After the call: adds what the `unread` parameters point to. Returns the record, which has moved to the thread's
 * large buffer. */
struct record *arguments_read_after(const struct record *open, const struct api_function *function, uint64_t unread,
                                    const uint64_t *frame, struct thread *thread);

/* Adds a blob, for which arguments_read_after() has left room. */
void arguments_add_incident(struct record *record, uint64_t id);
