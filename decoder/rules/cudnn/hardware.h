/* Which GPUs each cuDNN release runs on. */
#pragma once

#include "decoder/rules/rule.h"

/* Why this cuDNN cannot run on the call's GPU, as a summary in `scratch`; NULL if it can, or if either is unknown. */
const char *cudnn_gpu_mismatch(const struct call *call);
