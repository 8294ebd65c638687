#include "decoder/commands/witness.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A scheduler signals the processes of a job one after another. */
enum { PATIENCE_NS = 50 * 1000 * 1000 };

/* `pkill gpushim` must miss it, and `pkill -f train.py` hit it, as they do the job. */
static void look_like_the_job(char **command) {
    const char *slash = strrchr(command[0], '/');
    prctl(PR_SET_NAME, slash ? slash + 1 : command[0]);
    memset(program_invocation_name, ' ', (size_t)(command[0] - program_invocation_name));
}

static _Noreturn void stand_by(int socket) {
    for (int number; read(socket, &number, sizeof number) == sizeof number;) {
        sigset_t asked;
        siginfo_t info;
        sigemptyset(&asked);
        sigaddset(&asked, number);
        pid_t sender =
            sigtimedwait(&asked, &info, &(struct timespec){.tv_nsec = PATIENCE_NS}) == number ? info.si_pid : -1;
        if (write(socket, &sender, sizeof sender) < 0)
            break;
    }
    _exit(0);
}

struct witness witness_start(char **command) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        look_like_the_job(command);
        stand_by(ends[1]);
    }
    close(ends[1]);
    return (struct witness){pid, ends[0]};
}

bool witness_also_got(const struct witness *witness, const siginfo_t *signal) {
    pid_t sender;
    return send(witness->socket, &signal->si_signo, sizeof signal->si_signo, MSG_NOSIGNAL) > 0 &&
           read(witness->socket, &sender, sizeof sender) == sizeof sender && sender == signal->si_pid;
}

/* It ends when its socket closes, as it does if this process is killed. */
void witness_stop(const struct witness *witness) {
    close(witness->socket);
    if (witness->pid > 0)
        waitpid(witness->pid, NULL, WUNTRACED);
}
