/* Turns a call's frame into its record. */
#pragma once

#include "common/api/abi.h"
#include "common/format/record.h"
#include "shim/track/thread.h"

static inline void record_begin(struct record *record, const struct slot *slot, unsigned depth, unsigned flags) {
    uint64_t start = slot->record_start | (uint64_t)depth << 8 * offsetof(struct record, depth) |
                     (uint64_t)flags << 8 * offsetof(struct record, flags);
    memcpy(record, &start, sizeof start);
}

/* The whole head, with a status of 0. */
static inline void record_begin_for(struct record *record, const struct slot *slot, const struct thread *thread,
                                    unsigned depth) {
    uint64_t tid_and_status = thread->tid;
    record_begin(record, slot, depth, 0);
    memcpy(&record->tid, &tid_and_status, sizeof tid_and_status);
}

/* A narrow value's upper half is noise, which the next value overwrites. */
static inline void pack_word(struct record *record, size_t place, uint64_t word) {
    memcpy((uint8_t *)record + place, &word, sizeof word);
}

/* Writes the header and each parameter's value. It may write past a short record's end, but stays in an open call. */
ALWAYS_INLINE void arguments_pack(struct record *record, const struct slot *slot, const uint64_t *frame,
                                  const struct thread *thread, unsigned depth) {
    record_begin_for(record, slot, thread, depth);
    if (LIKELY(slot->in_order)) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < ABI_INT_WORDS; i++)
            pack_word(record, slot->places[i], frame[ABI_FIRST_INT + i]);
        for (unsigned i = 0, count = slot->stack_words; i < count; i++)
            pack_word(record, slot->places[ABI_INT_WORDS + i], frame[ABI_FIRST_STACK + i]);
        return;
    }
    const struct api_function *function = slot->function;
    for (const struct api_param *param = function->params, *end = param + function->param_count; param < end; param++) {
        pack_word(record, param->offset, frame[param->word]);
        if (UNLIKELY(param->width > sizeof *frame))
            pack_word(record, param->offset + sizeof *frame, frame[param->word + 1]);
    }
}

/* The reverse, for a call whose frame was never saved. */
void arguments_unpack(uint64_t *frame, const struct record *record, const struct api_function *function);
/* The pointers that have no blob in the record yet. */
uint64_t arguments_unread(const struct record *record, const struct api_function *function);

static inline struct blob *next_blob(struct record *record) {
    return (struct blob *)((uint8_t *)record + record->size);
}

static inline uint8_t *next_blob_bytes(struct record *record) {
    return (uint8_t *)(next_blob(record) + 1);
}

static inline void commit_blob(struct record *record, unsigned param, size_t size, bool truncated) {
    *next_blob(record) = (struct blob){(uint8_t)param, truncated, (uint16_t)size};
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* the record may be an open call's, where a kill would find it */
    record->size += sizeof(struct blob) + size;
}

static inline void arguments_add_site(struct record *record, uint32_t site) {
    memcpy(next_blob_bytes(record), &site, sizeof site);
    commit_blob(record, BLOB_SITE, sizeof site, false);
}

static inline bool in_live_stack(uintptr_t address, size_t size, const uint64_t *frame, const struct thread *thread) {
    return stack_holds(&thread->stack, frame) && address > (uintptr_t)frame && address < thread->stack.top &&
           size <= thread->stack.top - address;
}

/* A library may be given a length that is too long and never read that far, so the copy can overrun a local. */
__attribute__((no_sanitize("address", "thread"))) static inline void copy_from_job(uint8_t *into, uintptr_t address,
                                                                                   size_t size) {
    typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));
    typedef uint32_t unaligned_half __attribute__((aligned(1), may_alias));
    size_t done = 0;
    for (; done + 8 <= size; done += 8)
        *(unaligned_word *)(into + done) = *(const volatile unaligned_word *)(address + done);
    if (size & 4) {
        *(unaligned_half *)(into + done) = *(const volatile unaligned_half *)(address + done);
        done += 4;
    }
    for (; UNLIKELY(done < size); done++)
        into[done] = *(const volatile uint8_t *)(address + done);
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
