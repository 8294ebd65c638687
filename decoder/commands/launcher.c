#include "decoder/commands/launcher.h"

#include "decoder/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGURG, SIGXCPU};

static volatile pid_t child;

/* What the terminal sends has reached the job already, since it shares our process group. */
static void pass_on(int signal, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    bool from_terminal = info->si_code == SI_KERNEL && signal != SIGHUP;
    if (!from_terminal && info->si_pid != child)
        kill(child, signal);
    errno = saved_errno;
}

static _Noreturn void become_job(char **command, int report, const sigset_t *mask, const struct sigaction *on_child) {
    sigaction(SIGCHLD, on_child, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int reason = errno;
    _exit(write(report, &reason, sizeof reason) < 0 ? 126 : 127);
}

struct job_outcome job_run(char **command) {
    struct sigaction before[COUNT_OF(passed_on)], on_child;
    sigset_t all, mask;
    int report[2], reason = 0, status = 0;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child); /* if ignored, there is no status */
    if (pipe2(report, O_CLOEXEC) != 0 || (child = fork()) < 0)
        fail("cannot start %s: %s", command[0], strerror(errno));
    if (child == 0)
        become_job(command, report[1], &mask, &on_child);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaction(passed_on[i], &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART},
                  &before[i]);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(report[1]);
    bool started = read(report[0], &reason, sizeof reason) <= 0;
    close(report[0]);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaction(passed_on[i], &before[i], NULL);
    if (!started) {
        warn_user("cannot run %s: %s", command[0], reason == ENOENT ? "command not found" : strerror(reason));
        exit(reason == ENOENT ? 127 : 126);
    }
    return (struct job_outcome){child, status};
}

void job_mirror_exit(int wait_status) {
    fflush(NULL);
    if (WIFSIGNALED(wait_status)) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, WTERMSIG(wait_status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* ours would overwrite the job's */
        signal(WTERMSIG(wait_status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(WTERMSIG(wait_status));
    }
    _exit(WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
}
