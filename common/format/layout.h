/* How a trace of a given size is divided. */
#pragma once

#include "common/format/format.h"

/* Smaller than GPUSHIM_SIZE may ask for; used when a disk or a limit leaves no more. */
#define SMALLEST_LAYOUT MIB

/* Fills in the header's size, lane and region fields. `size` is at least SMALLEST_LAYOUT. */
void trace_layout(struct trace_header *header, uint64_t size);
