/* What ended a job. */
#pragma once

#include "decoder/analysis/diagnosis.h"

/* Fills in `diagnosis->ending`. The findings must be in their final order. */
void describe_ending(struct diagnosis *diagnosis);
