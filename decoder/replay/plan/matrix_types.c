/* The data types of matrix products. */
#include "decoder/model/types.h"
#include "decoder/replay/plan/matrices.h"

enum { F32 = 0, F64 = 1, F16 = 2, I8 = 3, C32 = 4, C64 = 5, CI8 = 7, I32 = 10, BF16 = 14, E4M3 = 28, E5M2 = 29 };
enum { COMPUTE_16F = 64, COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72 };

/* From the tables of cublasGemmEx and cublasLtMatmul in the cuBLAS manual. Between equals, the earlier is tried. */
static const struct type_set {
    int matrices[MATRICES], compute, scale;
} type_sets[] = {
    {{F32, F32, F32, F32}, COMPUTE_32F, F32},     {{F16, F16, F16, F16}, COMPUTE_32F, F32},
    {{BF16, BF16, BF16, BF16}, COMPUTE_32F, F32}, {{F16, F16, F32, F32}, COMPUTE_32F, F32},
    {{BF16, BF16, F32, F32}, COMPUTE_32F, F32},   {{F16, F16, F16, F16}, COMPUTE_16F, F16},
    {{F64, F64, F64, F64}, COMPUTE_64F, F64},     {{C32, C32, C32, C32}, COMPUTE_32F, C32},
    {{C64, C64, C64, C64}, COMPUTE_64F, C64},     {{CI8, CI8, C32, C32}, COMPUTE_32F, C32},
    {{I8, I8, I32, I32}, COMPUTE_32I, I32},       {{I8, I8, F32, F32}, COMPUTE_32F, F32},
    {{I8, I8, I8, I8}, COMPUTE_32I, F32},         {{E4M3, E4M3, BF16, BF16}, COMPUTE_32F, F32},
    {{E4M3, E4M3, F16, F16}, COMPUTE_32F, F32},   {{E4M3, E4M3, F32, F32}, COMPUTE_32F, F32},
    {{E4M3, E4M3, BF16, E4M3}, COMPUTE_32F, F32}, {{E4M3, E5M2, BF16, BF16}, COMPUTE_32F, F32},
    {{E4M3, E5M2, F16, F16}, COMPUTE_32F, F32},   {{E4M3, E5M2, F32, F32}, COMPUTE_32F, F32},
    {{E4M3, E5M2, BF16, E4M3}, COMPUTE_32F, F32}, {{E5M2, E4M3, BF16, BF16}, COMPUTE_32F, F32},
    {{E5M2, E4M3, F16, F16}, COMPUTE_32F, F32},   {{E5M2, E4M3, F32, F32}, COMPUTE_32F, F32},
    {{E5M2, E4M3, BF16, E4M3}, COMPUTE_32F, F32},
};

static bool is_complex(int64_t type) {
    return starts_with(enum_short_name("cudaDataType", type), "C_");
}

/* The names, such as R_16F, hold the width in bits. */
int64_t data_type_bytes(int64_t type) {
    const char *name = enum_short_name("cudaDataType", type);
    if (!matches("[RC]_*", name))
        return 16;
    return (strtol(name + 2, NULL, 10) + 7) / 8 * (is_complex(type) ? 2 : 1);
}

int64_t function_data_type(const struct api_function *function) {
    if (function_is(function, "cublasHgem*"))
        return F16;
    return function_is(function, "cublasZ*")   ? C64
           : function_is(function, "cublasD*") ? F64
           : function_is(function, "cublasC*") ? C32
                                               : F32;
}

int64_t products_scale_type(const struct products *products, const struct api_function *function) {
    if (!products->compute.value || products->scale.value)
        return site_or(products->scale, function_data_type(function));
    const char *compute = enum_short_name("cublasComputeType_t", *products->compute.value);
    bool complex = products->count && is_complex(site_or(products->list[0].matrices[MATRIX_C].type, F32));
    if (*products->compute.value < COMPUTE_16F) /* a data type, as cuBLAS 10 took */
        return *products->compute.value;
    if (starts_with(compute, "64F"))
        return complex ? C64 : F64;
    return starts_with(compute, "16F") ? F16 : starts_with(compute, "32I") ? I32 : complex ? C32 : F32;
}

/* Each set comes twice: with its plain compute type, and with the job's own variant of that, such as 32F_FAST_TF32. */
size_t type_set_count(void) {
    return 2 * COUNT_OF(type_sets);
}

static struct type_set type_set_at(const struct products *products, size_t index) {
    struct type_set set = type_sets[index / 2];
    int64_t own = recorded_or(products->compute, set.compute);
    if (index % 2 &&
        starts_with(enum_short_name("cublasComputeType_t", own), enum_short_name("cublasComputeType_t", set.compute)))
        set.compute = (int)own;
    return set;
}

void type_set_apply(const struct products *products, size_t index) {
    struct type_set set = type_set_at(products, index);
    for (unsigned which = 0; which < MATRICES; which++)
        site_set(products->list[0].matrices[which].type, set.matrices[which]);
    site_set(products->compute, set.compute);
    site_set(products->scale, set.scale);
}

static bool is_integer(int64_t type) {
    return matches("*[IU]", enum_short_name("cudaDataType", type));
}

/* A conversion that loses values is the larger change, and so is one to a type that is slow. */
static int64_t conversion_cost(struct site site, int64_t type) {
    if (!site.value || site.recorded == type)
        return 0;
    int64_t from = data_type_bytes(site.recorded), to = data_type_bytes(type);
    bool narrows = to < from || (to == from && to < 4);
    bool drops_part =
        (is_complex(site.recorded) && !is_complex(type)) || (is_integer(type) && !is_integer(site.recorded));
    return 2 + 2 * narrows + 6 * drops_part + (to > larger(from, 4)) + (is_complex(type) && !is_complex(site.recorded));
}

int64_t type_set_distance(const struct products *products, size_t index) {
    struct type_set set = type_set_at(products, index);
    int64_t distance = (recorded_or(products->compute, set.compute) != set.compute) +
                       (recorded_or(products->scale, set.scale) != set.scale);
    for (unsigned which = 0; which < MATRICES; which++)
        distance += conversion_cost(products->list[0].matrices[which].type, set.matrices[which]);
    return distance;
}
