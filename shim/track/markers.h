/* For pinpointing. A core dump names a kernel, but not which of its launches faulted. So each stream is cut into
 * stretches in which no kernel has two sites, and writes a number to host memory as it enters each. */
#pragma once

#include "common/format/launches.h"
#include "shim/library/library.h"

void markers_start(void);
/* Makes the page that the streams write to. Returns false if the system refuses. */
bool markers_enable(void);

extern struct marker_state *marker_state __attribute__((visibility("hidden")));

static inline bool markers_wanted(void) {
    return __atomic_load_n(&marker_state, __ATOMIC_RELAXED) != NULL;
}

/* Adds the page to the note that is being written. It still narrows a fault down where the driver gives no dump. */
void markers_describe(struct note_writer *notes);

/* Before a launch. Returns whether it queued a marker. The thread must be busy. */
bool markers_place(const struct library *driver, const struct queue_entry *launch);
