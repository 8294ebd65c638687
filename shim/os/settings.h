/* What the user has chosen through GPUSHIM_* variables. */
#pragma once

#include "common/api/api.h"

extern struct settings {
    uint64_t size;
    enum record_level level;
    bool quiet, pinpoint, no_xids;
    const char *folder; /* NULL unless the user chose one */
} settings __attribute__((visibility("hidden")));

/* Tells the user of a value that it cannot use. */
void settings_read(void);

static inline enum call_policy policy_of(const struct api_function *function) {
    return function->policies[settings.level];
}
