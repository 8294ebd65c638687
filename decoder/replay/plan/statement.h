/* The steps of a plan as C. Every name in it comes from this build's API table, and none from the trace. */
#pragma once

#include "decoder/replay/plan/plan.h"

/* Where a search writes its count. */
#define FOUND_VARIABLE "found"

const char *c_type(const struct api_param *type);
/* "(int[]){1, 2}" */
const char *c_array(const struct plan *plan, const struct operand *operand);
/* The call, broken into lines for a statement that has `column` characters before it. */
const char *c_call(const struct plan *plan, const struct step *step, size_t column);
