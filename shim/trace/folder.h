/* Opens the folder for traces. It may be shared, so someone else may have prepared what is found there. */
#pragma once

#include <errno.h>
#include <limits.h>

/* The errno for a link that was not followed. No lookup gives it. */
enum { UNTRUSTED_LINK = EMLINK };

/* Each returns a descriptor and writes the folder's absolute path, or returns -1 with errno set. */
int open_wanted_folder(char path[PATH_MAX]);
int open_fallback_folder(char path[PATH_MAX]);
