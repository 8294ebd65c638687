/* Chooses which questions are worth asking about a failure. The answers are facts; the decoder judges them. */
#pragma once

#include "shim/snapshot.h"
#include "shim/thread.h"

/* `urgent` lifts the rate limit on the slowest questions. */
void context_gather(const struct thread *thread, const struct record *record, bool urgent, struct snapshot *snapshot);
