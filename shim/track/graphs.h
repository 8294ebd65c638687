/* The launches that each CUDA graph holds, as a chain of SITE_MEMBER items. The calling thread must be busy. */
#pragma once

#include "common/format/launches.h"
#include "shim/library/library.h"
#include "shim/track/thread.h"

bool graphs_start(void);

/* For a returned call that the table flags `graph`. */
void graphs_update(struct thread *thread, const struct slot *slot, const struct record *record);

extern uint32_t open_captures __attribute__((visibility("hidden")));

static inline bool graphs_are_being_captured(void) {
    return __atomic_load_n(&open_captures, __ATOMIC_RELAXED) != 0;
}

bool graphs_stream_is_captured(const struct library *driver, uint64_t stream);
/* The same for an entry's stream. If it is, a launch becomes a member of that graph. */
bool graphs_capture(const struct library *driver, const struct queue_entry *entry);

/* For a graph or an instance of one. Sets `*is_partial` unless the chain is known to be all of it. */
uint32_t graph_last_member(uint64_t handle, bool *is_partial);
