/* Runs the user's command as if gpushim were not in between. */
#pragma once

#include <sys/types.h>

struct job_outcome {
    pid_t pid;
    int wait_status;
};

/* Passes on the streams and signals, and waits. If the command cannot be started, exits as a shell would. */
struct job_outcome job_run(char **command);

/* Ends this process the way the job ended: with its status, or by its signal. */
_Noreturn void job_mirror_exit(int wait_status);
