// Carries out the steps on its command line, and prints what each gave. A step is NAME or NAME=NUMBER.
#include "tests/programs/gpu.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static void *tensor(void) {
    static void *made;
    return made ? made : (made = new_tensor());
}

static int step_mark(int n) {
    return mark(tensor(), n, 1);
}

// 2^31 elements when the batch is 524288.
static int step_scores(int batch) {
    const int shape[] = {batch, 4096, 1, 1};
    return cudnnSetTensorNdDescriptorEx(tensor(), 0, 2, 4, shape); // the failing line
}

static int step_repeat_scores(int count) {
    int failures = 0;
    for (int i = 0; i < count; i++)
        failures += step_scores(524288 + i % 1000) != 0;
    return failures;
}

static int step_flood(int count) {
    int failures = 0;
    for (int i = 1; i <= count; i++)
        failures += noisy_mark(tensor(), i, 2) != 0;
    return failures;
}

// Lets the test act at this point of the job.
static int step_wait(int unused) {
    (void)unused;
    puts("waiting");
    return getchar();
}

static int step_close_from(int first) {
    for (int descriptor = first; descriptor < 1024; descriptor++)
        close(descriptor);
    return 0;
}

static int step_open(int unused) {
    (void)unused;
    return open("own-file", O_RDWR | O_CREAT, 0600);
}

static int step_exit(int status) {
    exit(status);
}

static const struct {
    const char *name;
    int (*run)(int number);
} steps[] = {
    {"mark", step_mark},   {"scores", step_scores}, {"repeat_scores", step_repeat_scores},
    {"flood", step_flood}, {"wait", step_wait},     {"close_from", step_close_from},
    {"open", step_open},   {"raise", raise},        {"exit", step_exit},
};
enum { STEP_COUNT = sizeof steps / sizeof *steps };

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *number = argv[i];
        const char *name = strsep(&number, "=");
        size_t step = 0;
        while (strcmp(steps[step].name, name) != 0)
            REQUIRE(++step < STEP_COUNT);
        int argument = number ? (int)strtol(number, NULL, 10) : 0;
        errno = EDOM;
        int result = steps[step].run(argument);
        printf("%s gave %d, errno %d\n", name, result, errno);
    }
    return 0;
}
