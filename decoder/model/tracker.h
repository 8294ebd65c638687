/* Follows objects through a stream of calls, as the shim does in the job. */
#pragma once

#include "decoder/model/trace.h"

struct tracker;

/* Calls before `complete_from` are ignored: a later change to the same object may be among those that are lost. */
struct tracker *tracker_new(const struct trace *trace, uint64_t complete_from);
void tracker_free(struct tracker *tracker);

/* Links a call to the objects as they are now. The links last until the next tracker_link(). */
void tracker_link(struct tracker *tracker, struct call *call);
void tracker_apply(struct tracker *tracker, const struct call *call);
