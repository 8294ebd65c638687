/* Attempts to load GPU libraries, and what needs them. The shim defines dlopen() and dlerror(), and passes both on.
 *
 * dlopen() does not return through us, so its outcome is learnt afterwards: from a new object's _init, from dlerror(),
 * or from the list of objects at the thread's next attempt or at exit. */
#pragma once

#include <stdint.h>

/* For dlopen.S. Returns the function to go on to. */
uintptr_t loads_before_dlopen(const char *name, int mode, uintptr_t caller);

void loads_note_object_init(void);
