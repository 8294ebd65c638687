/* Copies the parts of a trace that can hold text, redacting it on the way. Each function adds to `out`. */
#pragma once

#include "common/format/note.h"
#include "common/format/record.h"
#include "decoder/base/buffer.h"
#include "decoder/pack/redact.h"

struct scrubber {
    const struct api_table *api;
    struct redactor *redactor; /* NULL to keep every name */
};

/* The record must be valid. Its copy is never longer, so it fits wherever the original did. */
void scrub_record(const struct scrubber *scrubber, const struct record *record, struct buffer *out);
/* Returns false, having added nothing, for a damaged block. */
bool scrub_object(const struct scrubber *scrubber, const void *block, size_t size, struct buffer *out);
void scrub_note(const struct scrubber *scrubber, const struct note *note, struct note_writer *out);
