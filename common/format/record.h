/* Reads the values out of a call's record. Only record_is_valid() may be given untrusted bytes. */
#pragma once

#include "common/api/api.h"
#include "common/format/format.h"

_Static_assert(sizeof(struct record) == API_RECORD_HEAD, "the table places values after the head");

/* Whether `available` bytes begin with a well-formed record for this table. */
bool record_is_valid(const struct api_table *table, const void *bytes, size_t available);

/* Widens a raw value by its type: signed numbers and enums by their sign, all others by zeros. */
static inline int64_t api_widen(const struct api_param *type, uint64_t raw) {
    if (type->base == API_INT || type->base == API_ENUM)
        return sign_extend(raw, type->size);
    return (int64_t)(type->size < 8 ? raw & ((1ULL << 8 * type->size) - 1) : raw);
}

/* The value that was passed: a number, the bits of a float, or an address. */
static inline int64_t record_word(const struct record *record, const struct api_param *param) {
    const uint8_t *at = (const uint8_t *)record + param->offset;
    uint64_t raw = param->width >= 8 ? load_unsigned(at, 8) : load_unsigned(at, 4);
    return param->passing == API_BY_VALUE ? api_widen(param, raw) : (int64_t)raw;
}

/* The eight bytes at an offset of the record, whatever their type. */
ALWAYS_INLINE uint64_t record_raw_word(const struct record *record, size_t place) {
    return load_unsigned((const uint8_t *)record + place, sizeof(uint64_t));
}

/* What parameter `index` pointed to, or NULL if that was not read. */
const struct blob *record_blob(const struct record *record, const struct api_function *function, unsigned index);

static inline const uint8_t *blob_bytes(const struct blob *blob) {
    return (const uint8_t *)(blob + 1);
}

/* The value of a parameter, following a pointer to one value. Returns false if it was not read. */
bool record_value(const struct record *record, const struct api_function *function, unsigned index, int64_t *value);

/* The same by name; 0 if there is no such parameter, or if it was not read. */
uint64_t record_named(const struct record *record, const struct api_function *function, const char *name);

/* The id in its BLOB_SITE, or 0. */
uint32_t record_site(const struct record *record, const struct api_function *function);

/* The type of a parameter's elements. NULL for a backend attribute of an unknown type. */
const struct api_param *record_element(const struct record *record, const struct api_function *function,
                                       unsigned index);

/* How many elements a pointer parameter is said to have; negative if that is unknown or nonsense. */
int64_t record_length(const struct record *record, const struct api_function *function, unsigned index);

/* The objects that one parameter names. */
struct handle_list {
    const uint8_t *handles;
    size_t count;
    uint32_t kind;
};

struct handle_list record_handles(const struct record *record, const struct api_function *function, unsigned index);

static inline uint64_t handle_at(struct handle_list list, size_t i) {
    return load_unsigned(list.handles + 8 * i, 8);
}

/* "Not ready yet" is an answer to a poll, not a failure. */
static inline bool status_is_failure(const struct api_function *function, int32_t status) {
    return status != 0 &&
           !((function->flags & API_POLLS) && status_in(api_libraries[function->family].not_ready, status));
}

/* Whether a search for algorithms or engines succeeded and found none. */
bool record_found_nothing(const struct record *record, const struct api_function *function);

/* The product of the call's sizes, such as bytes or m * n * k; 0 if it has none. */
uint64_t record_amount(const struct record *record, const struct api_function *function);

/* Equal for calls that did the same thing with the same values, at whatever addresses. */
uint64_t record_digest(uint64_t seed, const struct record *record, const struct api_function *function);

enum { STEP_KEY_SHIFT = 12 };

/* Which earlier call a successful one replaces in an object's state, given the value of its key parameter.
 * Ids of over 12 bits overlap the key, but those that act on one object are too near each other to collide. */
static inline uint32_t step_key(unsigned function_id, uint32_t key) {
    return (key & 0x7ffff) << STEP_KEY_SHIFT ^ function_id;
}

/* The same for any call. A failed one replaces only another failed one. */
static inline uint32_t record_step_key(const struct record *record, const struct api_function *function) {
    uint32_t key = function->key == API_NONE ? 0 : (uint32_t)record_word(record, &function->params[function->key]);
    return (record->status ? 1U << 31 : 0) | step_key(function->id, key);
}

static inline const struct object_link *step_links(const struct object_step *step) {
    return (const struct object_link *)(step + 1);
}

static inline const struct record *step_record(const struct object_step *step) {
    return (const struct record *)(step_links(step) + step->link_count);
}

/* Returns the step at `*offset` of an object's state and moves past it; NULL at the end or at damage. */
static inline const struct object_step *step_next(const void *steps, size_t size, size_t *offset) {
    const struct object_step *step = (const void *)((const uint8_t *)steps + *offset);
    if (*offset + sizeof *step > size || step->size > size - *offset ||
        step->size < sizeof *step + step->link_count * sizeof(struct object_link) + sizeof(struct record))
        return NULL;
    *offset += step->size;
    return step;
}
