/* What is done when a call has returned, beyond logging it: its results, its part in the job's state, its failure. */
#pragma once

#include "shim/recent.h"
#include "shim/thread.h"

enum { SPECIAL_ROLES = API_LOOKUP | RECENT_ROLES | API_ALLOCATES | API_FREES | API_LANDMARK };

/* Reads the `unread` parameters and sees to the rest. Returns the record, which has moved to a larger buffer. */
struct record *examine_call(struct thread *thread, const struct slot *slot, const uint64_t *frame,
                            struct record *record, uint64_t unread);
