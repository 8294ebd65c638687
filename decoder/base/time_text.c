#include "decoder/base/time_text.h"

#include "decoder/base/text.h"

#include <time.h>

enum { SECOND_NS = 1000000000, MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

const char *date_text(uint64_t moment_ns) {
    char date[32] = "";
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)(moment_ns / SECOND_NS)}, &local);
    strftime(date, sizeof date, "%F %T", &local);
    return text("%s", date);
}

const char *age_text(uint64_t moment_ns) {
    int64_t seconds = (int64_t)((now_ns() - min_u64(moment_ns, now_ns())) / SECOND_NS);
    if (seconds < MINUTE)
        return "just now";
    if (seconds < 2 * HOUR)
        return text("%s ago", counted(seconds / MINUTE, "minute"));
    return text("%s ago", seconds < 2 * DAY ? counted(seconds / HOUR, "hour") : counted(seconds / DAY, "day"));
}
