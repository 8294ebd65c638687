/* Notes: named facts with named fields. A reader skips kinds and fields that it does not know, so new facts need no
 * new format version. docs/trace-format.md lists them. */
#pragma once

#include "common/base/util.h"

/* Writes into a fixed buffer. A note that does not fit is dropped whole and sets `overflowed`. */
struct note_writer {
    uint8_t *bytes;
    size_t capacity, size;
    size_t start; /* of the note being written */
    bool dropping, overflowed;
};

static inline struct note_writer note_writer_for(void *bytes, size_t capacity) {
    return (struct note_writer){.bytes = bytes, .capacity = capacity};
}

/* Marks the notes as incomplete, as running out of room does. */
static inline void note_left_out(struct note_writer *writer) {
    writer->overflowed = true;
}

/* Starts a note. The fields added next belong to it, and it is complete after each. */
void note_begin(struct note_writer *writer, const char *kind);
void note_add_int(struct note_writer *writer, const char *key, int64_t value);
/* Adds nothing if `text` is NULL. */
void note_add_text(struct note_writer *writer, const char *key, const char *text);
void note_add_bytes(struct note_writer *writer, const char *key, const void *bytes, size_t size);
/* Adds whole notes that were written elsewhere. */
void note_append_all(struct note_writer *writer, const void *notes, size_t size);

struct note {
    const char *kind;
    const uint8_t *fields, *end;
};

enum note_type { NOTE_INT = 'i', NOTE_TEXT = 't', NOTE_BYTES = 'b' };

struct note_field {
    const char *key;
    enum note_type type;
    const uint8_t *bytes; /* text is followed by a NUL */
    size_t size;
};

/* Both read the item at `*cursor` and move past it. They return false at `end` or at damage. */
bool note_next(const uint8_t **cursor, const uint8_t *end, struct note *note);
bool note_next_field(const uint8_t **cursor, const uint8_t *end, struct note_field *field);

/* These accept a NULL note, and treat a field of another type as missing. */
int64_t note_int(const struct note *note, const char *key, int64_t missing);
const char *note_text(const struct note *note, const char *key, const char *missing);
const uint8_t *note_bytes(const struct note *note, const char *key, size_t *size);
