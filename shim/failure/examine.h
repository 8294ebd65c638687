/* Decides whether a returned call is an incident, a part of one, or what followed one. */
#pragma once

#include "common/format/record.h"
#include "shim/track/thread.h"

/* `record` lies in the thread's large buffer, and may get an incident's id. A success needs this only if the thread
 * has something pending, or the function is a landmark or a search. */
void examine_call(struct thread *thread, struct record *record, const struct api_function *function, uint64_t start);
