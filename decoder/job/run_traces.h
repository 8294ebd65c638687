/* The traces of one `gpushim run`. No clock is trusted: a file server keeps its own time. */
#pragma once

#include "decoder/job/path_list.h"

struct run_watch {
    const char *id;
    int list;                /* to which each process on this machine adds its trace's path */
    struct path_list before; /* what the trace folder held */
};

/* Sets the variables by which the job's traces will be known. */
struct run_watch run_watch_begin(void);
/* There may be none. */
struct path_list run_watch_end(struct run_watch *watch);
