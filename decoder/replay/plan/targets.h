/* Which calls of a job are worth replaying. */
#pragma once

#include "decoder/analysis/diagnosis.h"

/* The call behind a finding that failed, never returned or found no engine; NULL if there is none. */
const struct call *replay_call_of(const struct finding *finding);

/* The call of each error, the root cause first; then the different calls that were folded into those findings. With
 * `all`, routine failures too. Each call's trace is held. */
struct call_list replay_targets(const struct diagnosis *diagnosis, bool all);
void replay_targets_free(struct call_list *targets);
