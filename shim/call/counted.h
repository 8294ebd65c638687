/* The way for a call that is only counted. It reads no clock, and is logged only if it fails. */
#pragma once

#include "shim/call/logged.h"

/* For a call that has been counted. */
uint64_t call_counted(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth);

/* For a call that has been resumed. */
uint64_t finish_counted(struct thread *thread, const struct slot *slot, const uint64_t *frame, unsigned depth,
                        uint64_t result);
