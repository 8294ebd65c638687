/* The dynamic loader's own lock, taken with a time limit.
 *
 * A wrapper may run under a lock of the job's while another thread, inside dlopen(), waits for that same lock in a
 * constructor. A plain dlopen() or dladdr() from the wrapper would then never return. Whoever holds this lock can
 * call them safely, and knows that no library is half loaded or about to vanish. */
#pragma once

#include <stdbool.h>

/* Finds the lock. Until this has succeeded, loader_lock_take() always fails. */
void loader_lock_locate(void);

bool loader_lock_take(void);
void loader_lock_release(void);

/* For a forked child. glibc leaves the list of objects locked if another thread was walking it. */
void loader_lock_recover(void);
