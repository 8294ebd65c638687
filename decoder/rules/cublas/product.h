/* One matrix product, D = op(A) op(B) + C, read from a GEMM's arguments or from cuBLASLt's descriptors. */
#pragma once

#include "decoder/rules/cublas/cublas.h"

enum { UNKNOWN_ALIGNMENT = 256 };

struct matrix {
    const char *name, *ld_name; /* "A", "lda" */
    int64_t type, order;
    int64_t rows, columns, ld; /* as stored, before any transposition */
    int64_t batch, stride;
    bool by_pointer_array, is_planar; /* of a cuBLASLt layout */
    uint64_t address;                 /* 0 if the call does not give it */
    int64_t promised_alignment;       /* by the preference of a heuristic query */
};

struct product {
    const struct call *call;
    const struct object *operation; /* cuBLASLt's matmul descriptor; NULL for a GEMM, whose D is C */
    struct matrix matrices[MATRIX_COUNT];
    int64_t transa, transb, m, n, k, compute;
    int64_t scale;          /* for a GEMM, the type that its name stands for */
    bool by_pointer_arrays; /* then each address is that of an array of pointers */
};

typedef bool product_check(struct finding *finding, const struct product *product);

/* Holds a call's product, or each group's in turn, against `check`. A product is left out if any part of it is
 * unknown, such as a descriptor whose creation was lost. A call that succeeded is only held against warnings, unless
 * it is a cuBLASLt query that found nothing. */
bool check_products(struct finding *finding, const struct call *call, product_check *check);

/* RULE() for a product_check. */
#define PRODUCT_RULE_AT(its_stage, name, product_checker, ...)                                                         \
    static bool name##_on_call(struct finding *finding, const struct call *call) {                                     \
        return check_products(finding, call, product_checker);                                                         \
    }                                                                                                                  \
    RULE(name, .stage = (its_stage), .check = name##_on_call, __VA_ARGS__)
#define PRODUCT_RULE(...) PRODUCT_RULE_AT(STAGE_ARGUMENTS, __VA_ARGS__)

/* The statuses of a rule about what has a kernel. A query can also succeed with no results. */
#define NO_KERNEL "NOT_SUPPORTED SUCCESS"

/* A cuBLASLt attribute, or `otherwise` if it was never set. */
int64_t attribute_or(const struct object *object, const char *attribute, int64_t otherwise);
/* Reads the layout that a cuBLASLt call gives for one of A to D. False if its creation is not in the trace. */
bool read_layout(const struct call *call, int index, struct matrix *matrix);
/* What a preference, which may be NULL, says of the alignment of one of A to D. */
int64_t promised_alignment(const struct object *preference, int matrix);

/* ---- Questions, in product_questions.c ---- */

/* An attribute of the matmul descriptor, by the end of its name, such as "EPILOGUE". */
int64_t operation_attribute(const struct product *product, const char *name, int64_t otherwise);

/* Whether there is nothing to multiply. cuBLAS then skips most checks. */
bool product_is_empty(const struct product *product);
/* Whether the result is one row or column. Other kernels then take over, with looser limits. */
bool product_is_vector(const struct product *product);
/* Whether both transpositions are N, T or C. Otherwise m, n and k mean nothing. */
bool product_has_sizes(const struct product *product);
/* Whether every matrix is stored plainly, by column or by row. */
bool product_is_untiled(const struct product *product);
/* Whether k runs along the memory of both A and B, as it does for "TN" by column. */
bool product_is_tn(const struct product *product);

/* "m = 64, n = 16, k = 128" */
const char *sizes_text(const struct product *product);
/* "NT", or "TN with a row-major B" */
const char *layout_text(const struct product *product);

/* The size that runs along a matrix's memory: the length of a column, or of a row if it is row-major. */
struct run {
    const char *name, *line; /* "k", "column" */
    int64_t length;
};

struct run matrix_run(const struct product *product, int matrix);

/* Reports a matrix whose address, or else the alignment promised for it, is not a multiple of `bytes`. `who` has that
 * need, such as "int8". A promise is never proof: the query may ignore it. */
bool report_misaligned(struct finding *finding, const struct product *product, int matrix, int64_t bytes,
                       const char *who);
/* The same for its leading dimension and its batch stride, in elements. */
bool report_uneven_steps(struct finding *finding, const struct matrix *matrix, int64_t multiple, const char *who);
/* Reports inputs of two types, or an input, output and compute type that find_gemm_types() does not know. */
bool report_unlisted_types(struct finding *finding, const struct product *product);
