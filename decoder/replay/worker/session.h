/* Runs plans in a child process, the worker. Starting a GPU takes about a second, so one worker serves many attempts.
 * It is replaced after a crash, a kernel fault or the time limit. */
#pragma once

#include "decoder/replay/plan/plan.h"
#include "decoder/replay/worker/libraries.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

enum attempt_end { ATTEMPT_NOT_RUN, ATTEMPT_RETURNED, ATTEMPT_CRASHED, ATTEMPT_TIMED_OUT };

/* Its texts are in `scratch`. */
struct attempt {
    enum attempt_end end;
    int32_t status;
    bool found_nothing; /* it was a search for algorithms or engines */
    int32_t fault;      /* what the driver returned on waiting for its kernels */
    const char *reason; /* why it was not run, or how it crashed */
    const char *output; /* what the library logged */
    const char *library_path, *device;
    int64_t capability; /* of the device; 0 if none was used */
    int64_t version;    /* 0 if the library could not be loaded */
};

static inline bool attempt_passed(const struct attempt *attempt) {
    return attempt->end == ATTEMPT_RETURNED && !attempt->status && !attempt->found_nothing && !attempt->fault;
}

/* Starts as {.settings = ...}. */
struct session {
    const struct replay_settings *settings;
    pid_t worker;
    int socket;
    FILE *output;         /* the worker's standard output and error */
    char *purpose;        /* the libraries and device that it was started for */
    unsigned calls;       /* that it has been sent */
    const char *activity; /* shown on a terminal while waiting, with the seconds since `activity_start` */
    double activity_start;
};

/* The plan as it stands, in the form that worker.c reads. With NULL, a request that only loads the library. */
json_t *plan_request(const struct plan *plan);
/* Takes over `request`. */
struct attempt session_run(struct session *session, const struct library_choice *choice, int device, json_t *request);
void session_stop(struct session *session);

/* The lines of a library's output that say something, each once. In `scratch`. */
const char **log_lines(const char *output, size_t *count);

double monotonic_seconds(void);
