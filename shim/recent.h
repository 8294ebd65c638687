/* The latest launch of each kernel and the latest wait on each stream: the suspects when a context dies. */
#pragma once

#include "shim/objects.h"

void recent_start(void);

/* For a launch or a wait that succeeded. */
void recent_remember(const struct record *record, const struct api_function *function, uint64_t start);

/* Writes "wait" and "launch" notes, newest first. */
void recent_snapshot(struct snapshot *snapshot);
