#include "decoder/rules/cublas/overrun.h"

#include "decoder/rules/cublas/product.h"

static bool check_overrun(struct finding *finding, const struct product *product) {
    for (int i = A; i <= C && !product->by_pointer_arrays && !product_is_empty(product); i++) {
        const struct matrix *matrix = &product->matrices[i];
        double last = (double)(matrix->batch - 1) * (double)matrix->stride +
                      (double)(matrix->columns - 1) * (double)matrix->ld + (double)matrix->rows;
        double needed = last * (double)element_size(matrix->type);
        uint64_t room = call_pointer(product->call, matrix->name).room;
        if (room && needed > (double)room && needed < (double)INT64_MAX)
            return report(finding, "%s needs %s bytes, but has %s to the end of its allocation", matrix->name,
                          number((int64_t)needed), number((int64_t)room));
    }
    return false;
}

const char *gemm_overrun_text(const struct call *call) {
    struct finding probe = {.grade = GRADE_WARNING};
    /* Mappings that a job makes itself can lie end to end, and one matrix may span several. */
    bool found = call_is(call, GEMM_FUNCTIONS) && !trace_count_of(call->trace, "cuMemMap") &&
                 check_products(&probe, call, check_overrun);
    const char *words = found ? text("%s", probe.summary) : NULL;
    arena_free(&probe.arena);
    return words;
}
