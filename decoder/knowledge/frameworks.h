/* How frameworks and languages show in a trace. frameworks.txt is the table, and explains its columns. */
#pragma once

#include "decoder/knowledge/data_table.h"

DATA_TABLE_ROW(framework, *name, *launchers, *kernels, *origin, *asserting_files, *likeliest_kernels, *allocators,
               *cache_fix, *packages, *plumbing, *python_files, *generated_functions, *compiler_frames, *julia_files,
               *native_files, *native_libraries, *native_functions, *backward_threads, *backward_callers, *runners,
               *forkers, *loader_threads, *watchdog_threads, *gpu_backends, *lost_worker_words, *stopped_worker_words,
               *lost_peer_words, *launcher_exceptions, *stop_exceptions, *gpu_words, *memory_words, *gpu_files,
               *compiler_exceptions, *quoting_exceptions, *empty_exceptions);

/* Iterates over the rows; start with NULL. */
const struct framework *framework_after(const struct framework *previous);

/* Each column has the patterns of all rows, as in matches(any_framework()->allocators, name). */
const struct framework *any_framework(void);
