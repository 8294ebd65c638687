// A preload that stops every clock, so that a pack's date and a search's duration are the same in each run.
#include <time.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *now) {
    (void)clock;
    *now = (struct timespec){.tv_sec = 2000000000};
    return 0;
}
