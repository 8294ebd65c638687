/* What can be changed about a matrix product. */
#include "decoder/replay/search/adjustments.h"

enum { GROUPS_TRIED = 16, SMALLEST_SIZE = 16, LARGE_SIZE = 1024, USUAL_UNIT = 16 };

static void add_size_adjustments(struct adjustments *adjustments, const struct plan_product *product) {
    for (unsigned size = 0; size < SIZE_COUNT; size++) {
        add_padding_adjustment(adjustments, product->sizes[size], 1);
        add_shrinking_adjustment(adjustments, product->sizes[size], SMALLEST_SIZE,
                                 product->sizes[size].recorded > LARGE_SIZE);
    }
    add_shrinking_adjustment(adjustments, product->batch, 1, product->batch.recorded > LARGE_SIZE);
}

static void add_storage_adjustments(struct adjustments *adjustments, const struct plan_matrix *matrix, unsigned which) {
    struct adjustment *ld = add_adjustment(adjustments, CHANGE_LEADING_DIMENSION, matrix->ld_unit);
    for (int64_t unit = 1; unit <= USUAL_UNIT; unit *= 2)
        add_option(ld, ld->cautious = unit);
    add_cell(&ld->shown, matrix->ld);
    add_cell(&ld->shown, matrix->stride);

    bool legal = is_operation(matrix->transpose.recorded);
    struct adjustment *transpose =
        add_adjustment(adjustments, legal ? CHANGE_TRANSPOSE : CHANGE_VALUE, matrix->transpose);
    add_option(transpose, OP_N);
    add_option(transpose, OP_T);
    transpose->cautious = which == A; /* the narrow types have kernels only for A transposed and B not */

    add_option(add_adjustment(adjustments, CHANGE_LAYOUT, matrix->order), ORDER_COL);
}

static void add_type_adjustment(struct adjustments *adjustments, const struct products *products) {
    enum { FARTHEST = 64 };
    struct adjustment *adjustment = add_adjustment(adjustments, CHANGE_TYPE, products->type_set);
    for (int64_t distance = 1; distance <= FARTHEST; distance++)
        for (size_t set = 0; set < type_set_count(); set++)
            if (type_set_distance(products, set) == distance)
                add_option(adjustment, (int64_t)set);
    for (unsigned which = 0; which < MATRIX_COUNT; which++)
        add_cell(&adjustment->shown, products->list[0].matrices[which].type);
    add_cell(&adjustment->shown, products->compute);
    add_cell(&adjustment->shown, products->scale);
}

static void add_conforming_adjustment(struct adjustments *adjustments, const struct products *products) {
    struct adjustment *adjustment = add_adjustment(adjustments, CHANGE_VALUE, products->conform);
    for (const struct plan_matrix *matrix = products->list[0].matrices;
         matrix < products->list[0].matrices + MATRIX_COUNT; matrix++) {
        add_cell(&adjustment->shown, matrix->rows);
        add_cell(&adjustment->shown, matrix->columns);
        add_cell(&adjustment->shown, matrix->batch);
    }
    if (adjustment->shown.count)
        add_option(adjustment, adjustment->cautious = 1);
}

void add_matrix_adjustments(struct adjustments *adjustments, const struct problem *problem) {
    const struct products *products = &problem->products;
    /* A transformation has layouts too, but they are not those of a product. */
    if (!products->count || function_is(plan_target(problem->plan)->function, "cublasLtMatrixTransform"))
        return;
    add_conforming_adjustment(adjustments, products);
    for (size_t group = 0; group < min_u64(products->count, GROUPS_TRIED); group++) {
        const struct plan_product *product = &products->list[group];
        add_size_adjustments(adjustments, product);
        for (unsigned which = 0; which < MATRIX_COUNT; which++)
            add_storage_adjustments(adjustments, &product->matrices[which], which);
    }
    add_type_adjustment(adjustments, products);
}
