#include "tests/fuzz/tables.h"

#include "decoder/base/text.h"
#include "decoder/read/table.h"
#include "tests/fuzz/fuzz.h"

#include <zstd.h>

#define PICK(choices) (choices)[below(COUNT_OF(choices))]

static uint64_t random_state;

static size_t below(size_t limit) {
    return (random_state = hash_word(random_state, 1)) % limit;
}

static const char *false_type(const struct api_function *function, const struct api_param *param) {
    static const char *const narrow[] = {
        "i32", "u32", "i8", "u16", "enum", "enum.cudnnDataType_t", "bytes", "struct.CUlaunchConfig/3"};
    static const char *const wide[] = {
        "i64", "u64", "ptr", "buf", "scalar", "str", "image", "obj.CUfunction", "obj.cudnnTensorDescriptor_t"};
    static const char *const pointed_to[] = {"i8",
                                             "i32",
                                             "i64",
                                             "f32",
                                             "f64",
                                             "str",
                                             "image",
                                             "bytes",
                                             "obj.cudnnBackendDescriptor_t",
                                             "struct.CUlaunchConfig/9",
                                             "struct.CUlaunchConfig/600"};
    const char *length = function->params[below(function->param_count)].name;
    if (param->width == 4)
        return PICK(narrow);
    if (below(2))
        return PICK(wide);
    return below(2) ? text("%s*", PICK(pointed_to)) : text("%s[%s]", below(4) ? PICK(pointed_to) : "attr", length);
}

/* `words` is the function's line, from its first parameter on. A name that gives a length has to stay. */
static void write_params(FILE *out, const struct api_function *function, char *words) {
    static const char *const roles[] = {"out",    "creates", "sets",    "fills",    "destroys", "key",
                                        "amount", "results", "element", "capacity", "module"};
    bool renames = words && !strchr(words, '[') && below(4) == 0;
    for (const struct api_param *param = function->params; words; param++) {
        const char *word = strsep(&words, " ");
        if (renames)
            fprintf(out, " %s%s", below(3) ? "" : "other_", word);
        else if (below(4) == 0)
            fprintf(out, " %s:%s", param->name, false_type(function, param));
        else
            fprintf(out, " %s", word);
        if (below(12) == 0)
            fprintf(out, ",%s", PICK(roles));
    }
}

static char *lying_text(unsigned seed) {
    static const char *const roles[] = {"quiet", "lookup", "version", "launch", "wait", "allocates", "frees", "bound"};
    struct arena mark = scratch;
    char *result, *rest = text("%s", api_builtin_text);
    size_t size;
    FILE *out = open_memstream(&result, &size);
    random_state = seed;
    for (const struct api_function *function = builtin_api()->functions; rest;) {
        char *line = strsep(&rest, "\n");
        if (!*line || *line == '#')
            continue;
        fputs(strsep(&line, " "), out);
        if (below(8) == 0)
            fprintf(out, ",%s", PICK(roles));
        write_params(out, function++, line);
        fputc('\n', out);
    }
    fclose(out);
    arena_rewind(&scratch, mark);
    return result;
}

const struct packed_table *fuzz_table(unsigned choice) {
    static struct packed_table tables[LYING_TABLES + 1];
    struct packed_table *table = &tables[choice <= LYING_TABLES ? choice : 0];
    if (!table->bytes) {
        char *source = table == tables ? copy_text(api_builtin_text) : lying_text(choice);
        size_t size = strlen(source), room = ZSTD_compressBound(size);
        struct api_table *parsed = allocate(api_table_size(size));
        REQUIRE(api_parse(parsed, source, size)); /* or the reader would refuse it, and nothing would be tested */
        free(parsed);
        table->digest = hash_bytes(0, source, size);
        table->size = ZSTD_compress(table->bytes = allocate(room), room, source, size, 1);
        free(source);
    }
    return table;
}
