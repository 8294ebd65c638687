/* What a diagnosis says only about a job of several processes. */
#pragma once

#include "decoder/analysis/diagnosis.h"

/* Fills in the summary's `setup`. */
void summarise_setup(struct process_summary *summary, const struct trace *trace, struct arena *arena);

/* Once the findings are sorted: puts the rank that failed first in the lead, and adds to each finding which processes
 * share it. */
void describe_ranks(struct diagnosis *diagnosis);

/* Whether two processes play the same part: ranks, workers, or runs of one program. A parent and its child do not. */
bool are_peers(const struct process_summary *a, const struct process_summary *b);

/* Adds how the finding's first process is set up unlike those without the finding. */
void describe_differences(const struct diagnosis *diagnosis, struct finding *finding);
