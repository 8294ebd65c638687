/* Questions about a product, and the reports that several rules share. */
#include "decoder/rules/cublas/product.h"

int64_t operation_attribute(const struct product *product, const char *name, int64_t otherwise) {
    return attribute_or(product->operation, text("CUBLASLT_MATMUL_DESC_%s", name), otherwise);
}

bool product_is_empty(const struct product *product) {
    return product->m <= 0 || product->n <= 0 || product->k <= 0 || product->matrices[D].batch <= 0;
}

bool product_is_vector(const struct product *product) {
    return product->m == 1 || product->n == 1;
}

bool product_has_sizes(const struct product *product) {
    return is_operation(product->transa) && is_operation(product->transb);
}

bool product_is_untiled(const struct product *product) {
    for (int i = A; i <= D; i++)
        if (product->matrices[i].order != ORDER_COL && product->matrices[i].order != ORDER_ROW)
            return false;
    return true;
}

bool product_is_tn(const struct product *product) {
    return *matrix_run(product, A).name == 'k' && *matrix_run(product, B).name == 'k';
}

const char *sizes_text(const struct product *product) {
    return text("m = %s, n = %s, k = %s", number(product->m), number(product->n), number(product->k));
}

const char *layout_text(const struct product *product) {
    const char *by_row = NULL;
    for (int i = A; i <= B; i++)
        if (product->matrices[i].order == ORDER_ROW)
            by_row = joined(by_row, " and ", product->matrices[i].name);
    return text("%c%c%s", product->transa ? 'T' : 'N', product->transb ? 'T' : 'N',
                by_row ? text(" with a row-major %s", by_row) : "");
}

struct run matrix_run(const struct product *product, int matrix) {
    const struct matrix *stored = &product->matrices[matrix];
    bool by_row = stored->order == ORDER_ROW;
    bool transposed = (matrix == A && product->transa) || (matrix == B && product->transb);
    const char *size = size_arguments[size_of_rows((unsigned)matrix, by_row != transposed)];
    return (struct run){size, by_row ? "row" : "column", by_row ? stored->columns : stored->rows};
}

bool report_misaligned(struct finding *finding, const struct product *product, int matrix, int64_t bytes,
                       const char *who) {
    const struct matrix *stored = &product->matrices[matrix];
    if (!product->by_pointer_arrays && alignment_of(stored->address) < bytes) {
        report_fix(finding, "Copy %s to an allocation of its own: a slice or an offset has left it misaligned.",
                   stored->name);
        return report(finding, "%s (0x%" PRIx64 ") is aligned to only %s, but %s needs %s", stored->name,
                      stored->address, counted(alignment_of(stored->address), "byte"), who, number(bytes));
    }
    if (stored->promised_alignment >= bytes)
        return false;
    finding->grade = GRADE_LIKELY;
    report_fix(finding, "Align %s to %s bytes or more, and say so in the preference.", stored->name, number(bytes));
    return report(finding, "the preference says that %s is aligned to only %s, but %s needs %s", stored->name,
                  counted(stored->promised_alignment, "byte"), who, number(bytes));
}

bool report_uneven_steps(struct finding *finding, const struct matrix *matrix, int64_t multiple, const char *who) {
    if (matrix->ld % multiple)
        return report(finding, "%s is %s, but %s needs a multiple of %s", matrix->ld_name, number(matrix->ld), who,
                      number(multiple));
    return matrix->batch > 1 && !matrix->by_pointer_array && matrix->stride % multiple &&
           report(finding, "the batch stride of %s is %s, but %s needs a multiple of %s", matrix->name,
                  number(matrix->stride), who, number(multiple));
}

bool report_unlisted_types(struct finding *finding, const struct product *product) {
    const char *input = element_text(product->matrices[A].type),
               *choices = gemm_outputs_text(product->matrices[A].type);
    if (product->matrices[A].type != product->matrices[B].type) {
        report_fix(finding, "Convert one of the two to the other's type.");
        return report(finding, "A is %s and B is %s, but they must have one type", input,
                      element_text(product->matrices[B].type));
    }
    if (!choices) {
        report_fix(finding, "Convert the inputs to a floating-point type, or to int8.");
        return report(finding, "A and B are %s, which cuBLAS does not multiply", input);
    }
    report_fix(finding, "Multiply %s %s.", input, choices);
    return report(finding, "cuBLAS does not multiply %s into %s with %s", input,
                  element_text(product->matrices[D].type), compute_text(product->compute));
}
