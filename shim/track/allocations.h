/* Every block of device memory that the process holds, with the library and the line that asked for it. */
#pragma once

#include "common/format/note.h"
#include "common/format/record.h"
#include "shim/track/thread.h"

void allocations_start(void);

/* For a call that succeeded, and that the table flags `allocates` or `frees`. The thread must be busy. */
void allocations_update(struct thread *thread, const struct slot *slot, const struct record *record);

/* Writes an "orphans" note if cuCtxDestroy has ever freed blocks along with their context. */
void allocations_describe_orphans(struct note_writer *notes);
/* Writes an "owner" note for each library that holds some, and a "memory_line" for each line that holds most. */
void allocations_describe(struct note_writer *notes);
