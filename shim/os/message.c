#include "shim/os/message.h"

#include "common/base/utf8.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat first_stderr;

void remember_stderr(void) {
    fstat(STDERR_FILENO, &first_stderr);
}

/* A closed pipe or a file size limit must not turn our message into the job's death. */
static void write_without_signals(const char *text, size_t length) {
    sigset_t fatal, before, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    sigpending(&pending);
    bool already_pending = sigismember(&pending, SIGPIPE) || sigismember(&pending, SIGXFSZ);
    if (write(STDERR_FILENO, text, length) < 0 && !already_pending)
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void tell_user(const char *format, ...) {
    struct stat now;
    if (fstat(STDERR_FILENO, &now) != 0 || now.st_dev != first_stderr.st_dev || now.st_ino != first_stderr.st_ino)
        return;
    char line[1024] = "gpushim: ";
    va_list values;
    va_start(values, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, format, values);
    va_end(values);
    size_t length = 0;
    while (line[length]) {
        uint32_t character;
        size_t size = utf8_decode(line + length, &character);
        if (size && !acts_on_terminal(character))
            length += size;
        else
            line[length++] = '?';
    }
    line[length++] = '\n';
    write_without_signals(line, length);
}
