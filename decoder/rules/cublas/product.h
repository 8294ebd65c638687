/* One matrix product, D = op(A) op(B) + C, read from a GEMM's arguments or from cuBLASLt's descriptors. */
#pragma once

#include "decoder/rules/cublas/types.h"
#include "decoder/rules/rule.h"

#define GEMM_FUNCTIONS "cublasGemm*Ex cublas[SDCZH]gemm*"
#define GEMV_FUNCTIONS "cublas[SDCZ]gemv* cublas[HT]S[HST]gemv*"
#define LT_FUNCTIONS "cublasLtMatmul cublasLtMatmulAlgoGetHeuristic cublasLtMatmulAlgoCheck"
#define PRODUCT_FUNCTIONS GEMM_FUNCTIONS " " LT_FUNCTIONS

enum { OP_N, OP_T, OP_C };
enum { ORDER_COL, ORDER_ROW };
enum { A, B, C, D, MATRIX_COUNT };

struct matrix {
    const char *name, *ld_name; /* "A", "lda" */
    int64_t type, order;
    int64_t rows, columns, ld; /* as stored, before any transposition */
    int64_t batch, stride;
    uint64_t address; /* 0 if the call does not give it */
};

struct product {
    const struct call *call;
    const struct object *operation; /* cuBLASLt's matmul descriptor; NULL for a GEMM, whose D is C */
    struct matrix matrices[MATRIX_COUNT];
    int64_t transa, transb, m, n, k, compute, scale;
};

typedef bool product_check(struct finding *finding, const struct product *product);

/* Holds a call's product, or each group's in turn, against `check`. A product is left out if any part of it is
 * unknown, such as a descriptor whose creation was lost. So is a cuBLASLt query that found what it asked for. */
bool check_products(struct finding *finding, const struct call *call, product_check *check);

/* RULE() for a product_check. */
#define PRODUCT_RULE(name, product_checker, ...)                                                                       \
    static bool name##_on_call(struct finding *finding, const struct call *call) {                                     \
        return check_products(finding, call, product_checker);                                                         \
    }                                                                                                                  \
    RULE(name, .stage = STAGE_ARGUMENTS, .check = name##_on_call, __VA_ARGS__)

/* Whether there is nothing to multiply. cuBLAS then skips most checks. */
bool product_is_empty(const struct product *product);
/* "m = 64, n = 16, k = 128" */
const char *sizes_text(const struct product *product);
/* "TN" */
const char *layout_text(const struct product *product);
/* Which of "m", "n" and "k" a matrix's stored rows are. */
const char *rows_name(const struct product *product, int matrix);

/* The largest power of two, up to 256, that divides an address. */
static inline int64_t alignment_of(uint64_t address) {
    return (int64_t)1 << __builtin_ctzll(address | 256);
}

/* A cuBLASLt attribute, or `otherwise` if it was never set. */
int64_t attribute_or(const struct object *object, const char *attribute, int64_t otherwise);
