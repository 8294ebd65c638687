/* The parts of the comparison of ranks. Each adds its findings to the job, and returns whether it has added an error.
 */
#pragma once

#include "decoder/rules/nccl/members.h"

#define NCCL_APPLIES "NCCL 2, where it is linked dynamically"

bool find_bad_setup(const struct groups *groups);
bool find_mismatch(const struct groups *groups);
bool find_stall(const struct groups *groups);
