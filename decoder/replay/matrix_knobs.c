/* What can be changed about a matrix product. */
#include "decoder/replay/knobs.h"

enum { GROUPS_TRIED = 16, SMALLEST_SIZE = 16, LARGE_SIZE = 1024, USUAL_UNIT = 16, OPERATIONS = 3 };

static void add_size_knobs(struct knobs *knobs, const struct product *product) {
    for (unsigned size = 0; size < SIZES; size++) {
        add_padding_knob(knobs, product->sizes[size], 1);
        add_shrinking_knob(knobs, product->sizes[size], SMALLEST_SIZE, product->sizes[size].recorded > LARGE_SIZE);
    }
    add_shrinking_knob(knobs, product->batch, 1, product->batch.recorded > LARGE_SIZE);
}

static void add_storage_knobs(struct knobs *knobs, const struct matrix *matrix, unsigned which) {
    struct knob *ld = add_knob(knobs, CHANGE_LEADING_DIMENSION, matrix->ld_unit);
    for (int64_t unit = 1; unit <= USUAL_UNIT; unit *= 2)
        add_option(ld, ld->cautious = unit);
    add_site(&ld->shown, matrix->ld);
    add_site(&ld->shown, matrix->stride);

    bool legal = matrix->transpose.recorded >= 0 && matrix->transpose.recorded < OPERATIONS;
    struct knob *transpose = add_knob(knobs, legal ? CHANGE_TRANSPOSE : CHANGE_VALUE, matrix->transpose);
    add_option(transpose, 0);
    add_option(transpose, 1);
    transpose->cautious = which == MATRIX_A; /* the narrow types have kernels only for A transposed and B not */

    add_option(add_knob(knobs, CHANGE_LAYOUT, matrix->order), 0);
}

static void add_type_knob(struct knobs *knobs, const struct products *products) {
    enum { FARTHEST = 64 };
    struct knob *knob = add_knob(knobs, CHANGE_TYPE, products->type_set);
    for (int64_t distance = 1; distance <= FARTHEST; distance++)
        for (size_t set = 0; set < type_set_count(); set++)
            if (type_set_distance(products, set) == distance)
                add_option(knob, (int64_t)set);
    for (unsigned which = 0; which < MATRICES; which++)
        add_site(&knob->shown, products->list[0].matrices[which].type);
    add_site(&knob->shown, products->compute);
    add_site(&knob->shown, products->scale);
}

static void add_conforming_knob(struct knobs *knobs, const struct products *products) {
    struct knob *knob = add_knob(knobs, CHANGE_VALUE, products->conform);
    for (const struct matrix *matrix = products->list[0].matrices; matrix < products->list[0].matrices + MATRICES;
         matrix++) {
        add_site(&knob->shown, matrix->rows);
        add_site(&knob->shown, matrix->columns);
        add_site(&knob->shown, matrix->batch);
    }
    if (knob->shown.count)
        add_option(knob, knob->cautious = 1);
}

void add_matrix_knobs(struct knobs *knobs, const struct problem *problem) {
    const struct products *products = &problem->products;
    /* A transformation has layouts too, but they are not those of a product. */
    if (!products->count || function_is(plan_target(problem->plan)->function, "cublasLtMatrixTransform"))
        return;
    add_conforming_knob(knobs, products);
    for (size_t group = 0; group < min_u64(products->count, GROUPS_TRIED); group++) {
        const struct product *product = &products->list[group];
        add_size_knobs(knobs, product);
        for (unsigned which = 0; which < MATRICES; which++)
            add_storage_knobs(knobs, &product->matrices[which], which);
    }
    add_type_knob(knobs, products);
}
