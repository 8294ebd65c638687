/* The few lines that the shim writes to the job's standard error. */
#pragma once

#include "common/base/util.h"

/* Notes which file is the job's standard error. */
void remember_stderr(void);
/* Prints "gpushim: ..." there as one line, unless the descriptor has since come to mean another file. */
PRINTF_LIKE(1) void tell_user(const char *format, ...);
