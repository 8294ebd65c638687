/* GPU core dumps among the paths that the user named. */
#pragma once

#include "decoder/job/paths.h"

/* A dump that is named with one trace becomes part of it. Dumps alone each become a trace that holds nothing else.
 * Ends the command with a reason if one cannot be read. */
void open_gpu_dumps(struct path_list *list);
