/* Reads tensors and filters out of the calls that set them. */
#include "decoder/model/types.h"
#include "decoder/rules/cudnn/cudnn.h"

struct ints array_or_args(const struct call *call, const char *array, const char *names) {
    if (has_arg(call, array))
        return arg_ints(call, array);
    int64_t *values = arena_allocate(&scratch, MOST_DIMS * sizeof *values);
    size_t count = 0;
    for (char *rest = arena_copy(&scratch, names, strlen(names) + 1), *name;
         count < MOST_DIMS && (name = strsep(&rest, " "));)
        values[count++] = arg(call, name);
    return (struct ints){values, count};
}

bool setter_shape(const struct call *setter, struct shape *shape) {
    bool is_filter = has_arg(setter, "filterDesc"), is_packed = has_arg(setter, "format");
    struct ints dims =
        is_filter ? array_or_args(setter, "filterDimA", "k c h w") : array_or_args(setter, "dimA", "n c h w");
    struct ints strides = is_packed ? dims : array_or_args(setter, "strideA", "nStride cStride hStride wStride");
    *shape = (struct shape){.setter = setter,
                            .rank = dims.count,
                            .type = arg(setter, "dataType"),
                            .format = is_packed ? arg(setter, "format") : FORMAT_STRIDED};
    if (!dims.count || dims.count > MOST_DIMS || strides.count != dims.count ||
        (is_packed && (shape->format < FORMAT_NCHW || shape->format > FORMAT_VECTORS)))
        return false;
    for (size_t i = 0; i < dims.count; i++) {
        shape->dims[i] = (int32_t)dims.at[i];
        shape->strides[i] = is_packed ? 0 : (int32_t)strides.at[i];
    }
    return true;
}

const char *dims_text(const struct shape *shape) {
    return ints_text((struct ints){shape->dims, shape->rank});
}

size_t first_empty_dim(const struct shape *shape) {
    size_t i = 0;
    while (i < shape->rank && shape->dims[i] > 0)
        i++;
    return i;
}

int64_t shape_elements(const struct shape *shape, size_t first) {
    int64_t product = 1;
    for (size_t i = first; i < shape->rank; i++)
        if (__builtin_mul_overflow(product, shape->dims[i], &product))
            return INT64_MAX;
    return product;
}

const char *type_text(int64_t type) {
    return enum_short_name("cudnnDataType_t", type);
}

const char *capped_number(int64_t count) {
    return count == INT64_MAX ? text("more than %s", number(count - 1)) : number(count);
}

bool report_docs_differ(struct finding *finding, const char *documented) {
    report_source(finding, "%s; %s %s", finding->source, GUIDE, documented);
    return true;
}
