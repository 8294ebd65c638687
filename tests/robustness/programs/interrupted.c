// usage: interrupted call|jump|fork
// A timer interrupts a stream of calls, often inside the shim. Its handler makes a call of its own, jumps out, or forks
// a child that returns to the interrupted call once the parent has moved on. Ends with the mark (1, 3).
#include "tests/programs/gpu.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INTERRUPTIONS = 50, CHILD_DELAY_US = 1000 };

static void *tensor;
static sigjmp_buf escape;
static volatile sig_atomic_t interruptions, in_child;

static void call(int signal) {
    (void)signal;
    interruptions++;
    REQUIRE(mark(tensor, interruptions, 2) == 0);
}

static void jump(int signal) {
    (void)signal;
    interruptions++;
    siglongjmp(escape, 1);
}

static void split(int signal) {
    (void)signal;
    if (in_child) // it was forked just before the timer was to be set, and has set its own
        return;
    interruptions++;
    pid_t child = fork();
    REQUIRE(child >= 0);
    in_child = child == 0;
    if (in_child)
        usleep(CHILD_DELAY_US);
}

static void interrupt_soon(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

int main(int argc, char **argv) {
    static volatile int n, armed;
    REQUIRE(argc == 2);
    tensor = new_tensor();
    REQUIRE(mark(tensor, 1, 4) == 0);
    signal(SIGALRM, strcmp(argv[1], "call") == 0 ? call : strcmp(argv[1], "jump") == 0 ? jump : split);
    sigsetjmp(escape, 1);
    while (interruptions < INTERRUPTIONS && !in_child) {
        if (armed == interruptions && armed < INTERRUPTIONS) {
            armed++;
            interrupt_soon();
        }
        REQUIRE(mark(tensor, ++n, 1) == 0);
    }
    if (in_child)
        _exit(0);
    for (int status; wait(&status) > 0;)
        REQUIRE(status == 0);
    REQUIRE(mark(tensor, 1, 3) == 0);
    puts("done");
    return 0;
}
