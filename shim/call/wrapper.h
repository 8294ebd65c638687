/* The wrapper behind every slot: it finds the thread's state, and chooses between counting and logging. */
#pragma once

#include "shim/library/slots.h"

/* Where enter_wrapper goes. If a quick entry has passed the call on, `place` is where the frame would otherwise be. */
uint64_t wrap_call(struct slot *slot, const uint64_t *frame, const uint64_t *place);
