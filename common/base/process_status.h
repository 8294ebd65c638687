/* A process's entry in /proc. */
#pragma once

#include "common/base/util.h"

#include <sys/types.h>

struct process_status {
    pid_t pid, parent;
    char state;
    uint64_t started; /* in clock ticks since boot; with the pid it names one process for good */
    char name[20];
};

bool process_status_read(struct process_status *status, pid_t pid);
