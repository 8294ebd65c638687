#include "decoder/commands/launcher.h"

#include "decoder/base/output.h"
#include "decoder/commands/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct watch {
    pid_t job;
    int wait_status;
    bool has_ended, is_stopped;
    int stop_signal; /* one that this process has been sent, and has yet to obey */
};

/* If this process is killed, so is the job, as whoever did that meant. */
static _Noreturn void become_job(char **command, pid_t parent, int report, const sigset_t *mask,
                                 const struct sigaction *on_child) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int reason = errno;
    _exit(write(report, &reason, sizeof reason) < 0 ? 126 : 127);
}

static void take_default_action(int number) {
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, &before);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* As the first process of a container, this one inherits every orphan. */
static void reap_children(struct watch *watch) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child != watch->job)
            continue;
        watch->wait_status = status;
        watch->is_stopped = WIFSTOPPED(status);
        watch->has_ended = WIFEXITED(status) || WIFSIGNALED(status);
    }
}

static void pass_on(struct watch *watch, const struct witness *witness, const siginfo_t *signal) {
    int number = signal->si_signo;
    bool has_it = witness_also_got(witness, signal) && getpgid(watch->job) == getpgrp();
    if (!has_it && signal->si_pid != watch->job)
        kill(watch->job, number);
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
        watch->stop_signal = number == SIGCONT ? 0 : number;
}

/* A shell waits to see its own child stop. A job that someone stops directly is continued directly, so this must not.
 */
static void stop_with_the_job(struct watch *watch) {
    sigset_t pending;
    sigpending(&pending);
    if (!watch->is_stopped || !watch->stop_signal || sigismember(&pending, SIGCONT))
        return;
    take_default_action(watch->stop_signal);
    watch->stop_signal = 0;
}

static int wait_for(pid_t job, const struct witness *witness, const sigset_t *all) {
    struct watch watch = {.job = job};
    siginfo_t signal;
    while (!watch.has_ended) {
        if (sigwaitinfo(all, &signal) > 0 && signal.si_signo != SIGCHLD)
            pass_on(&watch, witness, &signal);
        reap_children(&watch);
        stop_with_the_job(&watch);
    }
    while (sigtimedwait(all, &signal, &(struct timespec){0}) > 0) /* what ended the job must not end the report */
        continue;
    return watch.wait_status;
}

struct job_outcome job_run(char **command) {
    struct sigaction on_child;
    sigset_t all, mask;
    int report[2], reason = 0;
    pid_t self = getpid(), job = -1;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child); /* if ignored, there is no status */
    if (pipe2(report, O_CLOEXEC) != 0 || (job = fork()) < 0)
        fail("cannot start %s: %s", command[0], strerror(errno));
    if (job == 0)
        become_job(command, self, report[1], &mask, &on_child);
    close(report[1]);
    struct witness witness = witness_start(command); /* after the job, so that it gets no signal that the job misses */
    bool started = read(report[0], &reason, sizeof reason) <= 0;
    close(report[0]);
    int status = wait_for(job, &witness, &all);
    witness_stop(&witness);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (!started) {
        warn_user("cannot run %s: %s", command[0], reason == ENOENT ? "command not found" : strerror(reason));
        exit(reason == ENOENT ? 127 : 126);
    }
    return (struct job_outcome){job, status};
}

void job_mirror_exit(int wait_status) {
    fflush(NULL);
    if (WIFSIGNALED(wait_status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* ours would overwrite the job's */
        take_default_action(WTERMSIG(wait_status));
    }
    _exit(WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
}
