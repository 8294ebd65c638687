/* Keeps REGION_MEMORY (common/format/memory.h). */
#pragma once

#include "common/base/util.h"

void memory_history_start(void);

/* The process now holds this much of the device. Needs the allocations lock. */
void memory_history_add(int device, uint64_t bytes);
