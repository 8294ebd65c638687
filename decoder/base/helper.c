#include "decoder/base/helper.h"

#include "decoder/base/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_OUTPUT = 256 * 1024 };

static _Noreturn void become_helper(void (*work)(const void *), const void *input, int output, unsigned limit_seconds) {
    int nothing = open("/dev/null", O_RDWR);
    dup2(output, STDOUT_FILENO);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDERR_FILENO);
    signal(SIGALRM, SIG_DFL);
    alarm(limit_seconds);
    work(input);
    _exit(0);
}

char *helper_run(void (*work)(const void *input), const void *input, unsigned limit_seconds) {
    int ends[2], status = -1;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    pid_t child = fork();
    if (child == 0)
        become_helper(work, input, ends[1], limit_seconds);
    close(ends[1]);
    static char output[LONGEST_OUTPUT + 1];
    size_t length = 0;
    for (ssize_t got; length < LONGEST_OUTPUT && (got = read(ends[0], output + length, LONGEST_OUTPUT - length)) > 0;)
        length += (size_t)got;
    close(ends[0]);
    output[length] = '\0';
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? arena_copy(&scratch, output, length + 1)
                                                                           : NULL;
}

static void execute(const void *input) {
    char *const *arguments = input;
    unsetenv("DEBUGINFOD_URLS"); /* binutils would send a trace's build ids there */
    execvp(arguments[0], arguments);
    _exit(127);
}

char *helper_run_program(const char *const *arguments, unsigned limit_seconds) {
    return helper_run(execute, arguments, limit_seconds);
}
