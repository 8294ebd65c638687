/* cuBLAS's data types and compute types, and which of them go together. */
#pragma once

#include "common/base/util.h"

/* cudaDataType */
enum {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    I8 = 3,
    C32 = 4,
    C64 = 5,
    C16 = 6,
    CI8 = 7,
    I32 = 10,
    BF16 = 14,
    CBF16 = 15,
    E4M3 = 28,
    E5M2 = 29,
    FP4 = 33,
};

/* cublasComputeType_t. Each pedantic form is the plain one plus 1. */
enum {
    COMPUTE_16F = 64,
    COMPUTE_32F = 68,
    COMPUTE_64F = 70,
    COMPUTE_32I = 72,
    COMPUTE_FAST_16F = 74,
    COMPUTE_FAST_16BF = 75,
    COMPUTE_FAST_TF32 = 77,
    COMPUTE_32F_EMULATED = 78,
    COMPUTE_64F_EMULATED = 79,
};

static inline bool is_fp8(int64_t type) {
    return type == E4M3 || type == E5M2;
}

/* FP8, FP6 or FP4. */
static inline bool is_narrow(int64_t type) {
    return type >= E4M3 && type <= FP4;
}

static inline bool is_complex(int64_t type) {
    return (type >= C32 && type <= CI8) || type == CBF16;
}

static inline bool is_pedantic(int64_t compute) {
    return compute > COMPUTE_16F && compute < COMPUTE_FAST_16F && compute % 2;
}

/* Whether it lets fp32 be computed at another precision. */
static inline bool is_fast(int64_t compute) {
    return compute >= COMPUTE_FAST_16F && compute <= COMPUTE_32F_EMULATED;
}

/* As users say it, such as "bf16"; the header's name for a rare type. */
const char *element_text(int64_t type);
/* In bytes; 0 for a type that is unknown or narrower than a byte. */
int64_t element_size(int64_t type);

/* The header's name, for a cudaDataType too. */
const char *compute_text(int64_t compute);
/* The plain compute type behind a pedantic, fast or emulated one, or behind the cudaDataType that cuBLAS 10 took in
 * its place. 0 for any other value. */
int64_t plain_compute(int64_t compute);

/* A row of the manual's table for cublasGemmEx. */
struct type_row {
    int64_t compute, scale, input, output;
};

/* The row for a plain compute type, or NULL. */
const struct type_row *find_type_row(int64_t compute, int64_t input, int64_t output);
/* "into fp16 with CUBLAS_COMPUTE_16F, or ..." for every row with this input; NULL if there is none. */
const char *type_rows_text(int64_t input);
