// usage: writers THREADS CALLS MICROSECONDS [MOST_CALLS]
// Thread c makes marks n = 1, 2, ... and keeps its last completed n in the file "progress". Once the first thread has
// made CALLS calls, a timer sends SIGKILL after MICROSECONDS. A thread that has made MOST_CALLS waits for it.
#include "tests/programs/gpu.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int *progress;
static long calls_before_timer, microseconds, most_calls = INT32_MAX - 1;

static void start_timer(void) {
    timer_t timer;
    struct itimerspec delay = {.it_value.tv_nsec = 1000 * microseconds + 1};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &delay, NULL) == 0);
}

static void *write_marks(void *argument) {
    int thread = (int)(intptr_t)argument;
    void *tensor = new_tensor();
    for (int n = 1; n <= most_calls; n++) {
        REQUIRE(noisy_mark(tensor, n, thread) == 0);
        __atomic_store_n(&progress[thread], n, __ATOMIC_RELEASE);
        if (thread == 0 && n == calls_before_timer)
            start_timer();
        if (n % 256 == 0)
            sched_yield(); // so that all threads run, however few the cores
    }
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4 || argc == 5);
    long threads = strtol(argv[1], NULL, 10);
    calls_before_timer = strtol(argv[2], NULL, 10);
    microseconds = strtol(argv[3], NULL, 10);
    if (argc == 5)
        most_calls = strtol(argv[4], NULL, 10);
    int file = open("progress", O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(ftruncate(file, threads * sizeof *progress) == 0);
    progress = mmap(NULL, threads * sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (intptr_t i = 1; i < threads; i++)
        start_thread(write_marks, (void *)i, 0);
    write_marks(0);
    return 0;
}
