/* A launch's site: its kernel, and the place in the job that it came from. The thread must be busy. */
#pragma once

#include "shim/track/thread.h"

bool launch_sites_start(void);

/* The id of a SITE_LAUNCH, or 0. Sets `*is_new` if the kernel has not been launched from here before. */
uint32_t launch_site(struct thread *thread, uint64_t kernel, bool *is_new);
/* Only the place. */
uint32_t launching_stack(struct thread *thread);
