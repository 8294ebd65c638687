#include "common/format/record.h"

static const struct blob *blob_at(const struct record *record, size_t offset) {
    return (const struct blob *)((const uint8_t *)record + offset);
}

bool record_is_valid(const struct api_table *table, const void *bytes, size_t available) {
    const struct record *record = bytes;
    if (available < sizeof *record || record->size > available || record->size > TRACE_MAX_RECORD ||
        record->function >= table->count || record->depth >= TRACE_MAX_DEPTH)
        return false;
    size_t offset = table->functions[record->function].fixed_size;
    while (offset + sizeof(struct blob) <= record->size)
        offset += sizeof(struct blob) + blob_at(record, offset)->size;
    return offset == record->size;
}

HOT const struct blob *record_blob(const struct record *record, const struct api_function *function, unsigned index) {
    for (size_t offset = function->fixed_size; offset < record->size;) {
        const struct blob *blob = blob_at(record, offset);
        if (blob->param == index)
            return blob;
        offset += sizeof *blob + blob->size;
    }
    return NULL;
}

HOT bool record_value(const struct record *record, const struct api_function *function, unsigned index,
                      int64_t *value) {
    const struct api_param *param = &function->params[index];
    if (param->passing == API_BY_VALUE) {
        *value = record_word(record, param);
        return true;
    }
    const struct blob *blob = record_blob(record, function, index);
    if (!blob || param->passing != API_ONE || param->size > 8 || blob->size != param->size)
        return false;
    *value = api_widen(param, load_unsigned(blob_bytes(blob), param->size));
    return true;
}

uint64_t record_named(const struct record *record, const struct api_function *function, const char *name) {
    unsigned index = api_param_index(function, name);
    int64_t value = 0;
    return index != API_NONE && record_value(record, function, index, &value) ? (uint64_t)value : 0;
}

uint32_t record_site(const struct record *record, const struct api_function *function) {
    const struct blob *blob = record_blob(record, function, BLOB_SITE);
    return blob && blob->size == sizeof(uint32_t) ? (uint32_t)load_unsigned(blob_bytes(blob), sizeof(uint32_t)) : 0;
}

HOT const struct api_param *record_element(const struct record *record, const struct api_function *function,
                                           unsigned index) {
    if (function->params[index].base != API_ATTR)
        return &function->params[index];
    if (function->element == API_NONE)
        return NULL;
    return api_attribute_element(record_word(record, &function->params[function->element]));
}

HOT int64_t record_length(const struct record *record, const struct api_function *function, unsigned index) {
    const struct api_param *param = &function->params[index];
    if (param->passing != API_ARRAY)
        return 1;
    int64_t length = INT64_MAX;
    bool known = record_value(record, function, param->length_param, &length);
    if (function->capacity != API_NONE) {
        /* The library reports how many there are, which can be more than it was given room for. */
        int64_t capacity = record_word(record, &function->params[function->capacity]);
        return length < capacity ? length : capacity;
    }
    return known && length >= 0 ? length + param->length_add : -1;
}

HOT struct handle_list record_handles(const struct record *record, const struct api_function *function,
                                      unsigned index) {
    const struct api_param *param = &function->params[index], *element = record_element(record, function, index);
    if (!element || element->base != API_OBJ)
        return (struct handle_list){0};
    uint32_t kind = element == param ? param->kind : api_kind(element->type_name);
    if (param->passing == API_BY_VALUE)
        return (struct handle_list){(const uint8_t *)record + param->offset, 1, kind};
    const struct blob *blob = record_blob(record, function, index);
    return blob ? (struct handle_list){blob_bytes(blob), blob->size / 8U, kind} : (struct handle_list){0};
}

bool record_found_nothing(const struct record *record, const struct api_function *function) {
    int64_t results;
    if (function->results == API_NONE || record->status != 0)
        return false;
    if (function->key != API_NONE && record_word(record, &function->params[function->key]) != CUDNN_HEURISTIC_RESULTS)
        return false;
    return record_value(record, function, function->results, &results) && results == 0;
}

uint64_t record_amount(const struct record *record, const struct api_function *function) {
    uint64_t amount = 1;
    bool any = false;
    for (const struct api_param *param = function->params; param < function->params + function->param_count; param++) {
        if (param->flags & API_AMOUNT) {
            amount *= (uint64_t)record_word(record, param);
            any = true;
        }
    }
    return any ? amount : 0;
}

/* What matters of an address: whether it is NULL and, for data, its alignment up to 256 bytes. */
static uint64_t address_class(const struct api_param *type, uint64_t address) {
    return address && type->base == API_BUF ? 1U + (unsigned)__builtin_ctzll(address | 256) : address != 0;
}

static bool is_address(const struct api_param *type) {
    return type->base >= API_PTR && type->base <= API_IMAGE;
}

static uint64_t digest_blob(uint64_t hash, const struct blob *blob, const struct api_param *element) {
    if (!blob || !element || element->base == API_SCALAR)
        return hash;
    if (element->passing == API_BY_VALUE || !is_address(element))
        return hash_bytes(hash, blob_bytes(blob), blob->size);
    for (size_t at = 0; at + 8 <= blob->size; at += 8)
        hash = hash_word(hash, address_class(element, load_unsigned(blob_bytes(blob) + at, 8)));
    return hash;
}

uint64_t record_digest(uint64_t seed, const struct record *record, const struct api_function *function) {
    uint64_t hash =
        hash_word(hash_word(seed, record->function), (uint64_t)record->library << 32 | (uint32_t)record->status);
    for (unsigned i = 0; i < function->param_count; i++) {
        const struct api_param *param = &function->params[i];
        uint64_t word = (uint64_t)record_word(record, param);
        bool address = param->passing != API_BY_VALUE || is_address(param);
        hash = hash_word(hash, address ? address_class(param, word) : word);
        if (param->width > sizeof word)
            hash = hash_bytes(hash, (const uint8_t *)record + param->offset, param->size);
        if (function->pointees >> i & 1)
            hash = digest_blob(hash, record_blob(record, function, i), record_element(record, function, i));
    }
    return hash;
}
