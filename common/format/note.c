#include "common/format/note.h"

/* A note is a 16-bit size, its kind and its fields. A field is a key, a type, a 16-bit size, the value and a NUL. */
enum { SIZE_BYTES = 2, FIELD_OVERHEAD = 1 + SIZE_BYTES + 1 };

static bool has_room(struct note_writer *writer, size_t size) {
    if (!writer->dropping &&
        (size > writer->capacity - writer->size || writer->size - writer->start + size > UINT16_MAX)) {
        writer->size = writer->start;
        writer->dropping = writer->overflowed = true;
    }
    return !writer->dropping;
}

static void append(struct note_writer *writer, const void *bytes, size_t size) {
    if (size)
        memcpy(writer->bytes + writer->size, bytes, size);
    writer->size += size;
}

static void update_size(struct note_writer *writer) {
    uint16_t size = (uint16_t)(writer->size - writer->start);
    memcpy(writer->bytes + writer->start, &size, SIZE_BYTES);
}

void note_begin(struct note_writer *writer, const char *kind) {
    writer->start = writer->size;
    writer->dropping = false;
    if (!has_room(writer, SIZE_BYTES + strlen(kind) + 1))
        return;
    writer->size += SIZE_BYTES;
    append(writer, kind, strlen(kind) + 1);
    update_size(writer);
}

static void add_field(struct note_writer *writer, const char *key, uint8_t type, const void *bytes, size_t size) {
    if (!has_room(writer, strlen(key) + 1 + FIELD_OVERHEAD + size))
        return;
    uint16_t short_size = (uint16_t)size;
    append(writer, key, strlen(key) + 1);
    append(writer, &type, 1);
    append(writer, &short_size, SIZE_BYTES);
    append(writer, bytes, size);
    append(writer, "", 1);
    update_size(writer);
}

void note_add_int(struct note_writer *writer, const char *key, int64_t value) {
    add_field(writer, key, NOTE_INT, &value, sizeof value);
}

void note_add_text(struct note_writer *writer, const char *key, const char *text) {
    if (text)
        add_field(writer, key, NOTE_TEXT, text, strlen(text));
}

void note_add_bytes(struct note_writer *writer, const char *key, const void *bytes, size_t size) {
    add_field(writer, key, NOTE_BYTES, bytes, size);
}

void note_append_all(struct note_writer *writer, const void *notes, size_t size) {
    writer->start = writer->size;
    writer->dropping = false;
    if (has_room(writer, size))
        append(writer, notes, size);
}

bool note_next(const uint8_t **cursor, const uint8_t *end, struct note *note) {
    const uint8_t *at = *cursor;
    if (end - at <= SIZE_BYTES)
        return false;
    size_t size = load_unsigned(at, SIZE_BYTES);
    if (size <= SIZE_BYTES || size > (size_t)(end - at))
        return false;
    const uint8_t *kind_end = memchr(at + SIZE_BYTES, '\0', size - SIZE_BYTES);
    if (!kind_end)
        return false;
    *note = (struct note){(const char *)at + SIZE_BYTES, kind_end + 1, at + size};
    *cursor = note->end;
    return true;
}

bool note_next_field(const uint8_t **cursor, const uint8_t *end, struct note_field *field) {
    const uint8_t *key_end = *cursor < end ? memchr(*cursor, '\0', (size_t)(end - *cursor)) : NULL;
    if (!key_end || end - key_end <= FIELD_OVERHEAD)
        return false;
    *field = (struct note_field){(const char *)*cursor, key_end[1], key_end + 2 + SIZE_BYTES,
                                 load_unsigned(key_end + 2, SIZE_BYTES)};
    if (field->size >= (size_t)(end - field->bytes) || field->bytes[field->size] != '\0')
        return false;
    *cursor = field->bytes + field->size + 1;
    return field->type != NOTE_INT || field->size == sizeof(int64_t);
}

static bool find_field(const struct note *note, const char *key, enum note_type type, struct note_field *field) {
    if (!note)
        return false;
    for (const uint8_t *cursor = note->fields; note_next_field(&cursor, note->end, field);)
        if (field->type == type && same_text(field->key, key))
            return true;
    return false;
}

int64_t note_int(const struct note *note, const char *key, int64_t missing) {
    struct note_field field;
    return find_field(note, key, NOTE_INT, &field) ? (int64_t)load_unsigned(field.bytes, sizeof(int64_t)) : missing;
}

const char *note_text(const struct note *note, const char *key, const char *missing) {
    struct note_field field;
    return find_field(note, key, NOTE_TEXT, &field) ? (const char *)field.bytes : missing;
}

const uint8_t *note_bytes(const struct note *note, const char *key, size_t *size) {
    struct note_field field;
    bool found = find_field(note, key, NOTE_BYTES, &field);
    *size = found ? field.size : 0;
    return found ? field.bytes : NULL;
}
