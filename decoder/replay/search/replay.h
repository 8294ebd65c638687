/* Runs a failing call again on real libraries, and searches for a fix. docs/replay.md describes it. */
#pragma once

#include "decoder/analysis/diagnosis.h"
#include "decoder/replay/search/search.h"

enum trial_verdict { TRIAL_NOT_RUN, TRIAL_REPRODUCED, TRIAL_FAILS_OTHERWISE, TRIAL_PASSES };

/* The recorded call on one copy of its library. */
struct trial {
    struct attempt attempt;
    enum trial_verdict verdict;
    const char *library;     /* "cuDNN 9.19.0" */
    const char *status_name; /* NULL unless the call returned */
    const char *unlike_job;  /* the job's library or GPU, where they were others; else NULL */
};

/* In `scratch`, but for the JSON of its fixes. */
struct outcome {
    const struct call *call;
    const char *refusal; /* why it was tried on no library, or NULL */
    const char *caveats;
    struct trial *trials;
    size_t trial_count;
    const struct trial *main; /* the first that failed again, or else the first that ran */
    bool searched;
    struct search_result search;
};

struct outcome replay_call(struct session *session, const struct call *call);
void outcome_clear(struct outcome *outcome);

/* As `replay --json` gives it. */
json_t *outcome_json(const struct outcome *outcome);
/* The verdict, then other fixes and the library's log. */
const char **outcome_lines(const struct outcome *outcome, size_t *count);

/* Replays the root cause, and puts the outcome in its finding. */
void replay_diagnosis(struct diagnosis *diagnosis, const struct replay_settings *settings);
