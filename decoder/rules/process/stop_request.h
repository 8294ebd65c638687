/* A signal that told a process to stop, and that the job's own handler took. The shim does not see such a signal, so it
 * is known only from what followed. */
#pragma once

#include "decoder/rules/job_rule.h"
#include "decoder/stack/stack.h"

struct stop_request {
    uint64_t time_ns;   /* 0 if nothing shows one */
    const char *event;  /* follows the process's name: "was told to stop by SIGTERM" */
    const char *sequel; /* what shows it */
    struct stack stack; /* where the process stood */
    bool aborts;        /* the process then raised SIGABRT, which is no crash */
};

struct stop_request trace_stop_request(const struct trace *trace);

/* When the first process of this one's job was told to stop; UINT64_MAX if none was. Processes often wait for each
 * other from then on, which says nothing about why the job ended. */
uint64_t job_stop_request_ns(const struct job *job, size_t process);
