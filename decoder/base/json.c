#include "decoder/base/json.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"

static void *json_allocate(size_t size) {
    void *memory = malloc(size);
    if (!memory)
        fail("out of memory");
    return memory;
}

/* Jansson would go on without the value, and print a report with holes in it. */
__attribute__((constructor)) static void stop_when_out_of_memory(void) {
    json_set_alloc_funcs(json_allocate, free);
}

static const char *as_utf8(const char *raw) {
    char *valid = arena_allocate(&scratch, 4 * strlen(raw) + 1), *end = valid;
    while (*raw) {
        size_t length = utf8_decode(raw, &(uint32_t){0});
        end = length ? mempcpy(end, raw, length) : end + sprintf(end, "\\x%02x", (unsigned char)*raw);
        raw += length ? length : 1;
    }
    return valid;
}

json_t *json_text(const char *raw) {
    return raw ? json_string_nocheck(as_utf8(raw)) : json_null();
}

void json_put(json_t *object, const char *key, json_t *value) {
    json_object_set_new_nocheck(object, as_utf8(key), value);
}

json_t *json_unsigned(uint64_t value) {
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_text(text("%" PRIu64, value));
}

json_t *json_integer_if(bool known, int64_t value) {
    return known ? json_integer(value) : json_null();
}

static void print_json(FILE *out, json_t *value, size_t flags) {
    char *whole = json_dumps(value, flags | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    fprintf(out, "%s\n", whole ? whole : "null");
    free(whole);
    json_decref(value);
}

void print_json_line(FILE *out, json_t *value) {
    print_json(out, value, 0);
}

void print_json_document(FILE *out, json_t *value) {
    print_json(out, value, JSON_INDENT(2));
}
