#pragma once

#include "common/base/util.h"

struct path_list {
    char **paths;
    size_t count;
    char *remark; /* on the jobs that were passed over in choosing these, or NULL */
};

void path_list_add(struct path_list *list, const char *path);
/* Drops each path whose element of `kept` is false. */
void path_list_keep(struct path_list *list, const bool *kept);
/* People name a folder and a trace in it, or one trace by two paths. */
void path_list_drop_repeats(struct path_list *list);
void path_list_free(struct path_list *list);
