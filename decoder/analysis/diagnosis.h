/* What went wrong in a whole job, most important first. */
#pragma once

#include "decoder/job/paths.h"
#include "decoder/rules/finding.h"

/* What is kept of each process, so that its trace can be closed unless a finding needs it. */
struct process_summary {
    const char *path, *label, *program, *host, *job, *fate;
    uint32_t pid, parent;
    int64_t rank;
    uint64_t start_ns, end_ns; /* `end_ns` is 0 unless it exited */
    uint64_t calls, failures;
    bool ended_badly, ended_well;
    bool is_worker;       /* the child of another process here, with the same rank or none */
    const char *progress; /* how far it got with the GPU */
    const char *problem;  /* with its trace file, or NULL */
    const char *gaps;     /* losses that may hide a failure, or NULL */
    const char **blind_spots;
    size_t blind_spot_count;
    struct detail *setup; /* its GPU, libraries and variables, for comparing ranks */
    size_t setup_count;
    struct json_t *json;
};

struct diagnosis {
    struct finding_list findings; /* findings.findings[0] is the root cause */
    struct finding_list routine;
    struct process_summary *processes;
    size_t process_count, unreadable;
    size_t left_out; /* the least urgent findings of a job with very many different ones */
    struct arena arena;
};

/* Says on standard error which traces cannot be read. */
struct diagnosis diagnose(const struct path_list *paths);
void diagnosis_free(struct diagnosis *diagnosis);

bool diagnosis_has_error(const struct diagnosis *diagnosis);
uint64_t diagnosis_calls(const struct diagnosis *diagnosis);
/* EXIT_FINDING for an error, EXIT_TROUBLE if a trace could not be read or nothing was recorded, else 0. */
int diagnosis_status(const struct diagnosis *diagnosis);

/* Gives each finding's calls their `seq`. That reads part of the ring, so only JSON asks for it. */
void diagnosis_number_calls(struct diagnosis *diagnosis);

/* ---- The parts ---- */

struct process_summary summarise_process(const struct trace *trace, uint64_t damaged_chunks, struct arena *arena);
