/* The way for a call to a library that only leads to the driver, as the CUDA runtime does. No call is opened, so the
 * driver's calls under it stay the job's own. It is logged only if it fails and none of those says why. */
#pragma once

#include "shim/call/logged.h"

/* For a call that has been counted. */
uint64_t call_transparent(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth);

/* For one that has returned something other than success. */
void finish_transparent(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                        int32_t status);
