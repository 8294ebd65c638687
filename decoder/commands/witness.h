/* A signal that is sent to a whole process group, or to every process of a job, reaches the job by itself, and must not
 * be passed on as well. Nothing in a signal says how it was sent, so a second process stands by to see if it gets it
 * too. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct witness {
    pid_t pid;
    int socket;
};

/* Signals must be blocked. `command` is the job's, and points into this program's own arguments. */
struct witness witness_start(char **command);
/* Takes a moment to say no. */
bool witness_also_got(const struct witness *witness, const siginfo_t *signal);
void witness_stop(const struct witness *witness);
