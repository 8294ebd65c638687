// Eight threads make marks and start children at the same time. A forked child makes the one mark (its pid, 2); every
// second one then runs this program again, which makes the mark (its pid, 3).
#include "tests/programs/gpu.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 4, MARKS = 2000 };

static char *self;

static void wait_for(pid_t child) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void *start_children(void *unused) {
    void *tensor = new_tensor();
    for (int round = 0; round < ROUNDS; round++) {
        for (int n = 1; n <= MARKS; n++)
            REQUIRE(noisy_mark(tensor, n, 1) == 0);
        pid_t child = fork();
        if (child == 0) {
            REQUIRE(mark(tensor, getpid(), 2) == 0);
            if (round % 2)
                execl(self, self, "again", NULL);
            _exit(round % 2);
        }
        wait_for(child);
        REQUIRE(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        wait_for(child);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return mark(new_tensor(), getpid(), 3);
    self = argv[0];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(start_children, NULL, 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("done");
    return 0;
}
