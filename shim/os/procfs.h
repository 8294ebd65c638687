/* What /proc says about processes. */
#pragma once

#include "common/base/process_status.h"

/* The variables that a process was started with. */
struct first_environment {
    char *entries;
    size_t size;
};

bool first_environment_read(struct first_environment *environment, pid_t pid);
const char *first_environment_get(const struct first_environment *environment, const char *name);
void first_environment_free(struct first_environment *environment);

/* The oldest ancestor, or this process, that was started under the shim since the last shell. Processes with the
 * same root are one job. */
void process_find_job_root(struct process_status *root);
