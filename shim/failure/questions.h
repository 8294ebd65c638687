/* Chooses which questions are worth asking about a failure. The answers are facts; the decoder judges them. */
#pragma once

#include "shim/failure/snapshot.h"
#include "shim/track/thread.h"

/* `urgent` lifts the rate limit on the slowest questions. */
void ask_about_failure(const struct thread *thread, const struct record *record, bool urgent,
                       struct snapshot *snapshot);
