/* Opens the trace at the first call of a process, and again at that of a forked child. */
#pragma once

#include "shim/track/thread.h"

/* Opens the trace unless that has been done or has failed. Returns whether calls are being recorded. */
bool recording_start(void);

/* The calling thread's state, set up if need be. NULL when nothing can be recorded. */
struct thread *recording_thread(void);
