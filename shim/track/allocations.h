/* Which of the job's libraries holds its large device allocations. */
#pragma once

#include "common/format/note.h"
#include "common/format/record.h"
#include "shim/track/thread.h"

void allocations_start(void);

bool allocation_is_tracked(const struct record *record, const struct api_function *function);

/* For a successful call that allocates or frees. `device` matters only if it is a tracked allocation. */
void allocations_update(const struct thread *thread, const struct record *record, const struct api_function *function,
                        int device);

/* Writes an "owner" note for each library that holds any. */
void allocations_describe(struct note_writer *notes);
