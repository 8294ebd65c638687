/* From the PATH arguments of a command to trace files. */
#pragma once

#include "common/base/util.h"

struct path_list {
    char **paths;
    size_t count;
};

/* Each argument is a trace or a folder of them; with none, the newest job in the trace folder.
 * Ends the command with a reason if there is nothing to read. */
struct path_list find_traces(int count, char **arguments);

/* The traces made since `since_ns` whose GPUSHIM_RUN is `job`. There may be none. */
struct path_list find_traces_of_run(const char *job, uint64_t since_ns);

/* Drops each path whose element of `kept` is false. */
void path_list_keep(struct path_list *list, const bool *kept);
void path_list_free(struct path_list *list);
