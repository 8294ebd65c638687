/* What the assembly knows of the structs. C checks each line, and the assembler defines it. */
#pragma once

#ifdef __ASSEMBLER__
#define KNOWN(name, value, truth) .set name, value
#else
#include "shim/os/process.h"
#include "shim/track/thread.h"
#define KNOWN(name, value, truth) _Static_assert((value) == (truth), "the assembly needs the right " #name)
#endif

KNOWN(PROCESS_GENERATION, 0, offsetof(struct process, generation));
KNOWN(SLOT_REAL, 0, offsetof(struct slot, real));
KNOWN(SLOT_ENTRY, 8, offsetof(struct slot, entry));
KNOWN(SLOT_FORWARDER, 16, offsetof(struct slot, forwarder));
KNOWN(SLOT_RECORD_START, 24, offsetof(struct slot, record_start));
KNOWN(SLOT_FUNCTION_ID, 26, offsetof(struct slot, function_id));
KNOWN(THREAD_STATE, 0, offsetof(struct thread, state));
KNOWN(THREAD_DEPTH, 4, offsetof(struct thread, depth));
KNOWN(THREAD_COUNTS, 24, offsetof(struct thread, counts));
KNOWN(THREAD_OPEN, 32, offsetof(struct thread, open));
KNOWN(THREAD_LEVELS, 64, offsetof(struct thread, levels));
KNOWN(LEVEL_FRAME, 0, offsetof(struct level, frame));
KNOWN(LEVEL_RETURN_ADDRESS, 8, offsetof(struct level, return_address));
KNOWN(LEVEL_SLOT, 16, offsetof(struct level, slot));
KNOWN(LEVEL_START, 24, offsetof(struct level, start));
KNOWN(OPEN_DEPTH, 4, offsetof(struct thread_slot, depth));
KNOWN(OPEN_START, 64, offsetof(struct thread_slot, calls[0].start));
KNOWN(OPEN_RECORD, 72, offsetof(struct thread_slot, calls[0].record));
KNOWN(OPEN_FLAGS, 79, offsetof(struct thread_slot, calls[0].record[offsetof(struct record, flags)]));
KNOWN(OPEN_WORDS, 88, offsetof(struct thread_slot, calls[0].record[sizeof(struct record)]));
KNOWN(OPEN_FLAG_WORDS, 4, RECORD_WORDS);
KNOWN(LEVEL_SIZE, 32, sizeof(struct level));
