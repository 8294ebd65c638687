// usage: churn PLUGIN CHILDREN fork|clone
// One thread loads and unloads a plugin, and another fails calls, while the main thread makes children that each fail a
// call. `clone` makes them by the system call, so no fork handler runs.
#include "tests/programs/gpu.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *reload(void *path) {
    for (void *plugin; (plugin = dlopen(path, RTLD_NOW));)
        dlclose(plugin);
    REQUIRE(!"the plugin loads");
}

static void *fail_calls(void *unused) {
    for (int n = 0; mark(NULL, n, 1) != 0; n++)
        usleep(500);
    return unused;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4 && mark(NULL, 1, 1) != 0);
    start_thread(reload, argv[1], 0);
    start_thread(fail_calls, NULL, 0);
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        int status;
        pid_t child = strcmp(argv[3], "clone") == 0 ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
        if (child == 0)
            _exit(mark(NULL, getpid(), 2) == 0);
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    puts("done");
    fflush(stdout);
    _exit(0);
}
