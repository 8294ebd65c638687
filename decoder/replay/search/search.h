/* The search for the smallest change that a library accepts. */
#pragma once

#include "decoder/replay/search/adjustments.h"
#include "decoder/replay/worker/session.h"

enum { MOST_FIXES = 3 };

/* A changed call that was run, and passed. */
struct fix {
    const char *wording; /* "lda = 64 and transb = T" */
    unsigned kinds;      /* bit i: it has a change of enum change_kind i */
    json_t *arguments;   /* every value that differs from the recorded call, dependent ones too */
};

struct search_result {
    struct fix fixes[MOST_FIXES]; /* the smallest first; the others are of other kinds */
    size_t fix_count;
    unsigned attempts;
    double seconds;
    bool cut_short; /* by the time limit */
};

/* The problem is left with its recorded values. */
struct search_result search_fixes(struct problem *problem, struct session *session,
                                  const struct library_choice *choice);

/* ---- The parts ---- */

struct setting {
    int64_t value;
    bool has_edge; /* `edge`, the next value towards the recorded one, was run and failed */
    int64_t edge;
};

/* The problem must have been settled with these settings, one for each adjustment. */
struct fix describe_fix(const struct problem *problem, const struct adjustments *adjustments,
                        const struct setting *settings);
