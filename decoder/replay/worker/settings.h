/* What the user can choose about a replay. */
#pragma once

#include "common/base/util.h"

struct replay_settings {
    const char **lib_dirs; /* each is tried in turn */
    size_t lib_dir_count;
    bool recorded_libs;  /* the paths inside the trace may be loaded */
    unsigned seconds;    /* the limit for one attempt, and for one search */
    uint64_t gpu_memory; /* the most that buffers may take; 0 for half of what is free */
    bool without_search;
};
