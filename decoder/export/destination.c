#include "decoder/export/destination.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static char *volatile unfinished;

static void remove_unfinished(void) {
    if (unfinished)
        unlink(unfinished);
}

static void remove_and_end(int number) {
    remove_unfinished();
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_at_any_end(char *draft) {
    static const int endings[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                  SIGALRM, SIGXCPU, SIGXFSZ, SIGUSR1, SIGUSR2};
    unfinished = draft;
    atexit(remove_unfinished);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], remove_and_end) == SIG_IGN)
            signal(endings[i], SIG_IGN);
}

static void refuse_input(const char *path, const struct stat *target, const struct path_list *inputs) {
    struct stat input;
    for (size_t i = 0; i < inputs->count; i++)
        if (stat(inputs->paths[i], &input) == 0 && input.st_dev == target->st_dev && input.st_ino == target->st_ino)
            fail("%s is one of the traces being read; choose another name with --output", path);
}

static FILE *open_draft(char *draft, mode_t mode) {
    mode_t mask = umask(0);
    umask(mask);
    remove_at_any_end(draft);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return NULL;
    fchmod(file, mode & ~mask);
    return fdopen(file, "w");
}

struct destination destination_open(const char *path, const struct path_list *inputs, mode_t mode) {
    struct destination destination = {stdout, path, NULL};
    struct stat status;
    if (same_text(path, "-"))
        return destination;
    if (stat(path, &status) == 0)
        refuse_input(path, &status, inputs);
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        destination.out = fopen(path, "we");
    else
        destination.out = open_draft(destination.draft = copy_text(text("%s.XXXXXX", path)), mode);
    if (!destination.out)
        fail("cannot write %s: %s", path, strerror(errno));
    return destination;
}

void destination_commit(struct destination *destination) {
    if (destination->out == stdout) /* main() checks it */
        return;
    if (fflush(destination->out) != 0 || ferror(destination->out) || fclose(destination->out) != 0 ||
        (destination->draft && rename(destination->draft, destination->path) != 0))
        fail("cannot write %s: %s", destination->path, strerror(errno));
    unfinished = NULL;
    free(destination->draft);
}
