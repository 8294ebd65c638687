#include "common/api/api.h"

#include "common/api/abi.h"

#include <stdlib.h>

EMBED_TEXT(api_builtin_text, "common/api/functions.txt");

/* In the order of the flags' bits. */
static const char *const param_flag_names[] = {"out",    "direct",  "creates", "sets",     "fills",  "destroys",  "key",
                                               "amount", "results", "element", "capacity", "module", "if-failed", NULL};
static const char *const function_flag_names[] = {"quiet",  "instant",  "lookup",    "version", "polls",
                                                  "launch", "wait",     "allocates", "frees",   "landmark",
                                                  "bound",  "computes", NULL};

static const struct {
    const char *name;
    uint8_t base, size;
} bases[] = {
    {"i32", API_INT, 4},       {"buf", API_BUF, 8},   {"obj", API_OBJ, 8},     {"enum", API_ENUM, 4},
    {"i64", API_INT, 8},       {"u32", API_UINT, 4},  {"u64", API_UINT, 8},    {"ptr", API_PTR, 8},
    {"scalar", API_SCALAR, 8}, {"str", API_STR, 8},   {"f32", API_FLOAT, 4},   {"f64", API_FLOAT, 8},
    {"struct", API_STRUCT, 0}, {"i8", API_INT, 1},    {"u8", API_UINT, 1},     {"i16", API_INT, 2},
    {"u16", API_UINT, 2},      {"attr", API_ATTR, 0}, {"bytes", API_BYTES, 1}, {"image", API_IMAGE, 8},
};

/* Ends `text` at its first `separator` and returns what followed, or NULL. */
static char *cut(char *text, char separator) {
    char *found = strchr(text, separator);
    if (found)
        *found++ = '\0';
    return found;
}

/* Flags that this build does not know are skipped: a later one may add some without a new format. */
static uint16_t parse_flags(char *text, const char *const *names) {
    unsigned flags = 0;
    while (text) {
        char *rest = cut(text, ',');
        for (unsigned bit = 0; names[bit]; bit++)
            flags |= (unsigned)same_text(text, names[bit]) << bit;
        text = rest;
    }
    return (uint16_t)flags;
}

uint32_t api_kind(const char *type_name) {
    return (uint32_t)hash_bytes(0, type_name, strlen(type_name));
}

bool api_parse_type(struct api_param *param, char *text) {
    char *size = cut(text, '/');
    char *type_name = cut(text, '.');
    param->type_name = type_name ? type_name : "";
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        if (!same_text(text, bases[i].name))
            continue;
        param->base = bases[i].base;
        param->size = param->base == API_STRUCT && size ? (uint16_t)strtoul(size, NULL, 10) : bases[i].size;
        param->kind = param->base == API_OBJ ? api_kind(param->type_name) : 0;
        return param->size || param->base == API_ATTR;
    }
    return false;
}

/* `*length` is left pointing at an array's length expression, which may name a later parameter. */
static bool parse_param(struct api_param *param, char *text, char **length) {
    *param = (struct api_param){.name = text, .length_param = API_NONE};
    param->flags = parse_flags(cut(text, ','), param_flag_names);
    char *type = cut(text, ':');
    if (!type)
        return false;
    *length = cut(type, '[');
    param->shape = *length ? API_ARRAY : cut(type, '*') ? API_ONE : API_BY_VALUE;
    return api_parse_type(param, type) && (param->base != API_ATTR || param->shape == API_ARRAY);
}

static bool parse_length(const struct api_function *function, struct api_param *param, char *text) {
    if (!cut(text, ']'))
        return false;
    char *less = cut(text, '-');
    param->length_add = (int8_t)(less ? -(int)(strtoul(less, NULL, 10) & 0x7f) : 0);
    param->length_param = (uint8_t)api_param_index(function, text);
    return param->length_param != API_NONE;
}

/* Gives each parameter its register or stack word by the platform's calling convention. */
static bool place_params(struct api_function *function, struct api_param *params) {
    unsigned floats = 0, ints = 0, stack = 0;
    for (struct api_param *param = params; param < params + function->param_count; param++) {
        bool by_value = param->shape == API_BY_VALUE;
        bool in_memory = false;
#if defined(__x86_64__) /* aarch64 passes a large struct as a pointer to a copy */
        in_memory = by_value && param->size > 16;
#endif
        if (by_value && param->base == API_FLOAT) {
            param->word = (uint8_t)floats++;
        } else if (!in_memory && ints < ABI_INT_WORDS) {
            param->word = (uint8_t)(ABI_FIRST_INT + ints++);
        } else {
            param->word = (uint8_t)(ABI_FIRST_STACK + stack);
            stack += in_memory ? (param->size + 7U) / 8 : 1;
        }
        if (by_value && param->size > 8 && param->size <= 16) /* would take two registers */
            return false;
    }
    function->stack_words = (uint8_t)stack;
    return floats <= ABI_FLOAT_WORDS && stack <= ABI_MAX_STACK_WORDS;
}

static void index_param(struct api_function *function, struct api_param *param, unsigned index) {
    uint64_t bit = 1ULL << index;
    param->width = param->shape == API_BY_VALUE && param->size <= 4 ? 4 : 8;
    param->offset = function->fixed_size;
    function->fixed_size += param->width;
    if (param->shape != API_BY_VALUE || param->base == API_STR || param->base == API_IMAGE || param->base == API_SCALAR)
        function->pointees |= bit;
    if (param->base == API_OBJ || param->base == API_ATTR)
        function->objects |= bit;
    if (param->flags & (API_CREATES | API_SETS | API_FILLS | API_DESTROYS))
        function->changes |= bit;
    if (param->flags & API_KEY)
        function->key = (uint8_t)index;
    if (param->flags & API_RESULTS)
        function->results = (uint8_t)index;
    if (param->flags & API_ELEMENT)
        function->element = (uint8_t)index;
    if (param->flags & API_CAPACITY)
        function->capacity = (uint8_t)index;
}

static uint8_t family_of(const char *name) {
    if (starts_with(name, "cublas"))
        return starts_with(name, "cublasLt") ? API_CUBLASLT : API_CUBLAS;
    return starts_with(name, "cudnn") ? API_CUDNN : API_CUDA;
}

static bool parse_function(struct api_table *table, char *line) {
    if (table->count == API_MAX_FUNCTIONS || table->param_count + API_MAX_PARAMS > API_MAX_ALL_PARAMS)
        return false;
    struct api_function *function = &table->functions[table->count];
    struct api_param *params = &table->params[table->param_count];
    char *next = cut(line, ' '), *lengths[API_MAX_PARAMS] = {0};
    *function = (struct api_function){
        .name = line, .params = params, .id = (uint16_t)table->count, .fixed_size = API_RECORD_HEAD};
    function->key = function->results = function->element = function->capacity = API_NONE;
    function->flags = parse_flags(cut(line, ','), function_flag_names);
    function->family = family_of(line);
    while (next) {
        char *text = next;
        unsigned index = function->param_count++;
        next = cut(text, ' ');
        if (index == API_MAX_PARAMS || !parse_param(&params[index], text, &lengths[index]))
            return false;
        index_param(function, &params[index], index);
    }
    for (unsigned i = 0; i < function->param_count; i++)
        if (lengths[i] && !parse_length(function, &params[i], lengths[i]))
            return false;
    bool sorted = table->count == 0 || strcmp(function[-1].name, function->name) < 0;
    table->count++;
    table->param_count += function->param_count;
    return sorted && place_params(function, params);
}

bool api_parse(struct api_table *table, const char *text, size_t size) {
    table->count = table->param_count = 0;
    if (size >= sizeof table->text)
        return false;
    memcpy(table->text, text, size);
    table->text[size] = '\0';
    for (char *line = table->text, *rest; line; line = rest) {
        rest = cut(line, '\n');
        if (*line && *line != '#' && !parse_function(table, line))
            return false;
    }
    return true;
}

static int compare_name(const void *name, const void *function) {
    return strcmp(name, ((const struct api_function *)function)->name);
}

const struct api_function *api_find(const struct api_table *table, const char *name) {
    return bsearch(name, table->functions, table->count, sizeof *table->functions, compare_name);
}

unsigned api_param_index(const struct api_function *function, const char *name) {
    for (unsigned i = 0; i < function->param_count; i++)
        if (same_text(function->params[i].name, name))
            return i;
    return API_NONE;
}
