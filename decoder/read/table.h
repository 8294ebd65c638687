/* The table of functions that a trace carries. */
#pragma once

#include "decoder/read/file.h"

/* Sets `file->api` to a table that lasts until the process ends. Returns NULL, or the reason why there is none. */
const char *trace_file_load_table(struct trace_file *file);
