#pragma once

#include "decoder/job/paths.h"

/* Leaves in the list only the traces of the job that started last; all of them, if none can be read. From
 * `shared_from` on, the traces are in a folder that serves every working directory, and count only if they ran here. */
void keep_newest_job(struct path_list *list, size_t shared_from);
