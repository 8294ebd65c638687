/* The pack of a job with several processes: a magic word, then one zstd frame that holds each process's pack behind
 * its 64-bit size. The processes of a job are much alike, so each further one adds little. */
#pragma once

#include "decoder/base/buffer.h"
#include "decoder/job/paths.h"

#include <stdio.h>

#define BUNDLE_MAGIC "GPUSHIM+"

struct bundle {
    FILE *out;
    struct ZSTD_CCtx_s *compressor;
    uint64_t unpacked_size;
};

/* Write errors are left on the stream, for ferror(). */
struct bundle bundle_begin(FILE *out);
void bundle_add(struct bundle *bundle, const struct buffer *trace);
void bundle_end(struct bundle *bundle);

/* If `path` is a bundle, adds a path for each of its traces and returns true. They are nameless temporary files, which
 * last as long as this process. */
bool bundle_unpack(const char *path, struct path_list *list);

/* Opens such a file, for what is taken out of `source_path`. Ends the command with a reason if it cannot. */
int nameless_file(const char *source_path);
