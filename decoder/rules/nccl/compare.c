#include "decoder/rules/nccl/compare.h"

/* Once ranks differ in what they ask, all that follows is only a consequence. */
static void compare_ranks(const struct job *job, const void *const *summaries) {
    struct groups groups = group_members(job, summaries);
    if (groups.count && !find_bad_setup(&groups) && !find_mismatch(&groups))
        find_stall(&groups);
}

JOB_RULE(communicators, .stage = JOB_STAGE_FIND, .summarise = summarise_rank, .check = compare_ranks);
