/* Incidents: calls that are pinned with their context, out of the reach of the frame ring. They are outermost calls
 * that failed, found nothing or had a failure inside, and landmarks such as the creation of a context. */
#pragma once

#include "common/format/record.h"
#include "shim/track/thread.h"

bool incidents_start(void);

/* Keeps an inner failure until the outermost call returns. */
void incident_note_inner_failure(struct thread *thread, const struct record *record,
                                 const struct api_function *function, uint64_t start);

/* Pins a call, or counts it as a repeat of one, and adds the incident's id to its record. */
void incident_pin(struct thread *thread, struct record *record, const struct api_function *function, uint64_t start);
