/* For GPUSHIM_KEEP=failed: whether the process has had a failure that may matter. Only the decoder can tell for sure,
 * so this errs towards keeping a trace. */
#pragma once

#include "common/format/record.h"

/* Whether a pinned call is plainly an answer to a question, rather than a failure. */
bool failure_is_harmless(const struct record *record, const struct api_function *function);

/* Counts failures, or with a negative number, those that a retry has put right. */
void harm_add(int64_t failures);
bool process_is_unharmed(void);
