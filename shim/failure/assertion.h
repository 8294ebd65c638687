/* When a kernel fails an assertion, the driver prints it to standard error, on a thread of its own. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

/* Takes the place of the driver's vfprintf(), and does all that it does. Keeps the first assertion in the trace. */
__attribute__((format(printf, 2, 0))) int assertion_vfprintf(FILE *stream, const char *format, va_list values);
