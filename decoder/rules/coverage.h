/* A limit is proven only for the releases and GPUs that its source covers. */
#pragma once

#include "decoder/rules/finding.h"

/* Lowers the grade of a limit on a call's arguments, and says why, if the library or the GPU is newer than that. */
void weaken_if_newer(struct finding *finding, const struct call *call);
