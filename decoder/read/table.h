/* The table of functions that a trace carries. */
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/read/file.h"

/* The table that this build wraps. */
const struct api_table *builtin_api(void);

/* The trace's table as one zstd frame, or empty if that is damaged. The caller frees the bytes. */
struct buffer trace_file_packed_table(const struct trace_file *file);

/* Sets `file->api` to a table that lasts until the process ends. Returns NULL, or the reason why there is none. */
const char *trace_file_load_table(struct trace_file *file);
