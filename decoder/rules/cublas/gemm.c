/* The sizes and enums that every GEMM checks first. */
#include "decoder/rules/cublas/product.h"

#define ALL_VERSIONS "cuBLAS 11 to 13"
#define ARGUMENT_SOURCE "documented in the cuBLAS manual (cublasGemmEx), and measured on cuBLAS 13.1"

static bool is_operation(int64_t value) {
    return value >= OP_N && value <= OP_C;
}

static bool check_leading_dimension(struct finding *finding, const struct product *product) {
    if (!is_operation(product->transa) || !is_operation(product->transb))
        return false;
    for (int i = A; i <= C; i++) {
        const struct matrix *matrix = &product->matrices[i];
        const char *size = rows_name(product, i);
        if (matrix->rows < 0 || (matrix->ld >= matrix->rows && matrix->ld >= 1))
            continue;
        if (matrix->rows == 0) {
            report_fix(finding, "Skip the product when a matrix is empty, or pass max(1, %s) as %s.", size,
                       matrix->ld_name);
            return report(finding, "%s is %s, but must be at least 1 even though %s is 0", matrix->ld_name,
                          number(matrix->ld), size);
        }
        if (*size == 'k' && matrix->ld > 0)
            report_fix(finding,
                       "Check that the operands' inner sizes agree: %s seems to have %s features where %s are "
                       "expected. If they do agree, check trans%c.",
                       matrix->name, number(matrix->ld), number(matrix->rows), i == A ? 'a' : 'b');
        return report(finding, "%s is %s, but must be at least %s = %s, the length of a stored column of %s",
                      matrix->ld_name, number(matrix->ld), size, number(matrix->rows), matrix->name);
    }
    return false;
}

PRODUCT_RULE(gemm_leading_dimension, check_leading_dimension, .id = "cublas.gemm.leading-dimension",
             .title = "a leading dimension is too small", .grade = GRADE_PROVEN, .functions = GEMM_FUNCTIONS,
             .statuses = "INVALID_VALUE", .applies = ALL_VERSIONS, .source = ARGUMENT_SOURCE,
             .fix = "Check the operand's shape, strides and transposition. cuBLAS stores matrices by column, so a "
                    "row-major matrix's leading dimension is its row length.");
