/* The dynamic loader's own lock, taken with a time limit.
 *
 * A wrapper may run under a lock of the job's while another thread, inside dlopen(), waits for that same lock in a
 * constructor. A plain dlopen() or dladdr() from the wrapper would then never return. Whoever holds this lock can
 * call them safely, and knows that no library is half loaded or about to vanish. */
#pragma once

#include <stdbool.h>

/* Finds both locks, before any other use. Until this has succeeded, loader_lock_take() always fails. */
void loader_lock_locate(void);

bool loader_lock_take(void);
/* Does not wait. */
bool loader_lock_try(void);
void loader_lock_release(void);

/* The lock on the list of objects, which dl_iterate_phdr() waits for without limit. Another thread may hold it in a
 * callback that waits for us, as Python's does for the GIL. Taking it succeeds where it has not been found. */
bool loader_list_take(void);
void loader_list_release(void);

/* For the parent and the child. glibc leaves the list of objects locked if another thread was using it. */
void loader_lock_before_fork(void);
void loader_lock_recover(void);
