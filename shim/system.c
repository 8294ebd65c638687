#include "shim/system.h"

#include "common/base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct stat first_stderr;
static __thread const void *discreet_frame __attribute__((tls_model("initial-exec")));

struct discretion discretion_begin(void) {
    struct discretion saved = {.saved_errno = errno, .outer_frame = discreet_frame};
    discreet_frame = __builtin_frame_address(0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
    return saved;
}

void discretion_end(struct discretion saved) {
    pthread_setcancelstate(saved.cancel_state, NULL);
    discreet_frame = saved.outer_frame;
    errno = saved.saved_errno;
}

bool discretion_encloses(const void *frame) {
    return (uintptr_t)frame < (uintptr_t)discreet_frame;
}

void *map_private(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_NOHUGEPAGE); /* most of it is never touched */
    return memory;
}

pid_t current_tid(void) {
    return (pid_t)syscall(SYS_gettid);
}

uint64_t file_size_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : 0;
}

int open_aside(int folder, const char *path, int flags, mode_t mode) {
    int descriptor = openat(folder, path, flags | O_CLOEXEC | O_NOCTTY, mode);
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

/* Looks before it opens: merely opening a FIFO or a device can change it. */
static int open_regular(const char *path, struct stat *status) {
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    return open_aside(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0);
}

size_t read_small_file(const char *path, char *text, size_t size) {
    struct stat status;
    size_t length = 0;
    int file = open_regular(path, &status);
    if (file >= 0) {
        for (ssize_t got; length + 1 < size && (got = read(file, text + length, size - 1 - length)) > 0;)
            length += (size_t)got;
        close(file);
    }
    text[length] = '\0';
    return length;
}

const void *map_file(const char *path, size_t *size) {
    struct stat status;
    int file = open_regular(path, &status);
    if (file < 0)
        return NULL;
    *size = (size_t)status.st_size;
    void *memory = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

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
