/* Moments, in nanoseconds since the Unix epoch. Text is in `scratch`. */
#pragma once

#include <stdint.h>

uint64_t now_ns(void);

/* "2026-03-01 14:02:59", in local time */
const char *date_text(uint64_t moment_ns);
/* "2 minutes ago" */
const char *age_text(uint64_t moment_ns);
