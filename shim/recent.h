/* The latest launch of each kernel, call of each computing function and wait on each stream: the suspects when a
 * context dies. */
#pragma once

#include "shim/driver.h"
#include "shim/slots.h"
#include "shim/snapshot.h"

enum { RECENT_ROLES = API_LAUNCH | API_COMPUTES | API_WAIT };

void recent_start(void);

/* For a launch, a computation or a wait that succeeded. */
void recent_remember(const struct record *record, const struct slot *slot, uint64_t start);

/* Writes "wait", "launch" and "computation" notes, newest first. */
void recent_snapshot(struct snapshot *snapshot, const struct driver *driver);
