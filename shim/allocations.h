/* Which of the job's libraries holds its large device allocations. */
#pragma once

#include "common/format/note.h"
#include "common/format/record.h"
#include "shim/thread.h"

void allocations_start(void);

/* For a successful call that allocates or frees. */
void allocations_update(const struct thread *thread, const struct record *record, const struct api_function *function);

/* Writes an "owner" note for each library that holds any. */
void allocations_describe(struct note_writer *notes);
