#include "decoder/rules/cublas/types.h"

#include "decoder/base/text.h"
#include "decoder/model/types.h"

static const struct {
    const char *name;
    int64_t size;
} types[] = {
    [F32] = {"fp32", 4},      [F64] = {"fp64", 8},        [F16] = {"fp16", 2},           [I8] = {"int8", 1},
    [C32] = {"complex64", 8}, [C64] = {"complex128", 16}, [C16] = {"complex fp16", 4},   [CI8] = {"complex int8", 2},
    [I32] = {"int32", 4},     [BF16] = {"bf16", 2},       [CBF16] = {"complex bf16", 4}, [E4M3] = {"fp8 e4m3", 1},
    [E5M2] = {"fp8 e5m2", 1}, [FP4] = {"fp4", 0},
};

static const struct type_row rows[] = {
    {COMPUTE_32F, F32, F32, F32}, {COMPUTE_32F, F32, F16, F16},   {COMPUTE_32F, F32, F16, F32},
    {COMPUTE_16F, F16, F16, F16}, {COMPUTE_32F, F32, BF16, BF16}, {COMPUTE_32F, F32, BF16, F32},
    {COMPUTE_32I, I32, I8, I32},  {COMPUTE_32F, F32, I8, F32},    {COMPUTE_32F, C32, CI8, C32},
    {COMPUTE_32F, C32, C32, C32}, {COMPUTE_64F, F64, F64, F64},   {COMPUTE_64F, C64, C64, C64},
};

static bool is_listed(int64_t type) {
    return type >= 0 && type < (int64_t)COUNT_OF(types) && types[type].name;
}

const char *element_text(int64_t type) {
    const char *name = is_listed(type) ? types[type].name : enum_name("cudaDataType", type);
    return name ? name : text("type %" PRId64, type);
}

int64_t element_size(int64_t type) {
    return is_listed(type) ? types[type].size : 0;
}

const char *compute_text(int64_t compute) {
    const char *name = enum_name(compute < COMPUTE_16F ? "cudaDataType" : "cublasComputeType_t", compute);
    return name ? name : text("compute type %" PRId64, compute);
}

int64_t plain_compute(int64_t compute) {
    switch (compute) {
    case F16:
    case COMPUTE_16F:
    case COMPUTE_16F + 1:
        return COMPUTE_16F;
    case F32:
    case C32:
    case COMPUTE_32F:
    case COMPUTE_32F + 1:
    case COMPUTE_FAST_16F:
    case COMPUTE_FAST_16BF:
    case COMPUTE_FAST_TF32:
    case COMPUTE_32F_EMULATED:
        return COMPUTE_32F;
    case F64:
    case C64:
    case COMPUTE_64F:
    case COMPUTE_64F + 1:
    case COMPUTE_64F_EMULATED:
        return COMPUTE_64F;
    case I32:
    case COMPUTE_32I:
    case COMPUTE_32I + 1:
        return COMPUTE_32I;
    default:
        return 0;
    }
}

const struct type_row *find_type_row(int64_t compute, int64_t input, int64_t output) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].compute == compute && rows[i].input == input && rows[i].output == output)
            return &rows[i];
    return NULL;
}

const char *type_rows_text(int64_t input) {
    const char *list = NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].input == input)
            list = joined(list, ", or ",
                          text("into %s with %s", element_text(rows[i].output), compute_text(rows[i].compute)));
    return list;
}
