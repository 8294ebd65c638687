/* Turns a call's frame into its record. */
#pragma once

#include "common/record.h"
#include "shim/thread.h"

/* Writes the header and each parameter's value. May write up to four bytes past the record. */
static inline void arguments_pack(struct record *record, const struct slot *slot, const uint64_t *frame,
                                  const struct thread *thread, unsigned depth) {
    const struct api_function *function = slot->function;
    *record = (struct record){.size = function->fixed_size,
                              .function = slot->function_id,
                              .library = slot->library_id,
                              .depth = (uint8_t)depth,
                              .tid = thread->tid};
    /* A narrow value's upper half is noise, which the next value overwrites. */
    for (const struct api_param *param = function->params, *end = param + function->param_count; param < end; param++)
        memcpy((uint8_t *)record + param->offset, &frame[param->word], sizeof *frame);
}

/* Before the call: adds the inputs that lie in the live stack, the only memory known to be readable.
 * Returns the parameters that are still to be read. */
uint64_t arguments_read_before(struct record *record, size_t room, const struct api_function *function,
                               const uint64_t *frame, const struct thread *thread);

/* After the call: adds what the `unread` parameters point to. The record has room for TRACE_MAX_RECORD bytes. */
void arguments_read_after(struct record *record, const struct api_function *function, uint64_t unread,
                          const uint64_t *frame, const struct thread *thread);

/* Adds a blob, for which arguments_read_after() has left room. */
void arguments_add_incident(struct record *record, uint64_t id);
