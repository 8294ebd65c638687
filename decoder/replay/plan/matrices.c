#include "decoder/replay/plan/matrices.h"

/* An argument of a GEMM, or its element for one group of a grouped GEMM. */
static struct cell group_cell(const struct plan *plan, const char *name, size_t group) {
    const char *names = text("%s %s", name, grouped_argument(name));
    return modelled(step_cell(plan, plan_target(plan), names, group));
}

static struct plan_matrix classic_matrix(const struct plan *plan, unsigned which, size_t group) {
    const struct matrix_arguments *names = &matrix_arguments[which];
    return (struct plan_matrix){
        .ld = group_cell(plan, names->ld, group),
        .stride = group_cell(plan, names->stride, 0),
        .transpose = group_cell(plan, names->transpose, group),
        .type = group_cell(plan, names->type, 0),
        .ld_unit = derived_cell("", "", 0),
        .data = step_operand(plan_target(plan), text("%s %s", names->data, names->pointer_array)),
    };
}

static struct plan_product classic_product(const struct plan *plan, size_t group) {
    struct plan_product product = {.batch = group_cell(plan, "batchCount", group)};
    for (unsigned size = 0; size < SIZE_COUNT; size++)
        product.sizes[size] = group_cell(plan, size_arguments[size], group);
    for (unsigned which = A; which <= C; which++)
        product.matrices[which] = classic_matrix(plan, which, group);
    return product;
}

static struct cell setting_cell(const struct plan *plan, int descriptor, enum lt_setting_id id) {
    const char *names = text("%s %s", lt_settings[id].creation_argument, lt_short_name(id));
    return modelled(object_cell(plan, descriptor, names, 0));
}

static struct plan_matrix layout_matrix(const struct plan *plan, int operation, int which) {
    const struct step *call = plan_target(plan);
    int layout = step_object(call, matrix_arguments[which].layout);
    struct plan_matrix matrix = {
        .ld = setting_cell(plan, layout, LAYOUT_LD),
        .stride = setting_cell(plan, layout, LAYOUT_STRIDE),
        .type = setting_cell(plan, layout, LAYOUT_TYPE),
        .rows = setting_cell(plan, layout, LAYOUT_ROWS),
        .columns = setting_cell(plan, layout, LAYOUT_COLUMNS),
        .order = setting_cell(plan, layout, LAYOUT_ORDER),
        .batch = setting_cell(plan, layout, LAYOUT_BATCH),
        .ld_unit = derived_cell("", "", 0),
        .data = step_operand(call, matrix_arguments[which].data),
    };
    if (which == A || which == B)
        matrix.transpose = setting_cell(plan, operation, which == A ? MATMUL_TRANSA : MATMUL_TRANSB);
    return matrix;
}

/* cuBLASLt is given no m, n and k, so they are read from the inputs' layouts. */
static struct plan_product layout_product(const struct plan *plan, int operation) {
    struct plan_product product = {0};
    for (int which = 0; which < MATRIX_COUNT; which++)
        product.matrices[which] = layout_matrix(plan, operation, which);
    const struct plan_matrix *a = &product.matrices[A], *b = &product.matrices[B];
    bool a_transposed = cell_or(a->transpose, 0), b_transposed = cell_or(b->transpose, 0);
    product.sizes[SIZE_M] = derived_cell("m", "", cell_or(a_transposed ? a->columns : a->rows, 0));
    product.sizes[SIZE_N] = derived_cell("n", "", cell_or(b_transposed ? b->rows : b->columns, 0));
    product.sizes[SIZE_K] = derived_cell("k", "", cell_or(a_transposed ? a->rows : a->columns, 0));
    product.batch = derived_cell("batch count", "", cell_or(product.matrices[D].batch, cell_or(a->batch, 1)));
    return product;
}

struct products products_find(const struct plan *plan) {
    const struct step *call = plan_target(plan);
    struct products products = {.type_set = derived_cell("", "", -1), .conform = derived_cell("", "", 0)};
    if (call->function->family == API_CUBLASLT && step_operand(call, "Adesc")) {
        int operation = step_object(call, "computeDesc operationDesc transformDesc");
        struct plan_product product = layout_product(plan, operation);
        products.list = arena_copy(&scratch, &product, sizeof product);
        products.count = 1;
        products.compute = setting_cell(plan, operation, MATMUL_COMPUTE_TYPE);
        products.scale = setting_cell(plan, operation, MATMUL_SCALE_TYPE);
    } else if (function_is(call->function, "cublas*[gG]emm*") && step_operand(call, "k k_array")) {
        size_t groups = step_operand(call, "k k_array")->count;
        products.list = arena_allocate(&scratch, groups * sizeof *products.list);
        for (; products.count < groups; products.count++)
            products.list[products.count] = classic_product(plan, products.count);
        products.compute = group_cell(plan, "computeType", 0);
    }
    return products;
}

/* ---- Extents ---- */

/* A matrix in memory: `outer` runs of `inner` elements, a leading dimension apart. */
struct extent {
    int64_t inner, outer;
};

typedef int64_t reader(struct cell cell, int64_t missing);

/* The rows and columns that m, n and k call for. */
static struct extent implied_extent(const struct plan_product *product, unsigned which, reader *read) {
    bool transposed = read(product->matrices[which].transpose, OP_N) != OP_N;
    return (struct extent){
        .inner = read(product->sizes[size_of_rows(which, transposed)], 0),
        .outer = read(product->sizes[size_of_columns(which, transposed)], 0),
    };
}

static struct extent stored_extent(const struct plan_product *product, unsigned which, reader *read) {
    const struct plan_matrix *matrix = &product->matrices[which];
    struct extent extent = implied_extent(product, which, read);
    extent = (struct extent){read(matrix->rows, extent.inner), read(matrix->columns, extent.outer)};
    return read(matrix->order, ORDER_COL) == ORDER_ROW ? (struct extent){extent.outer, extent.inner} : extent;
}

int64_t matrix_least_ld(const struct plan_product *product, unsigned which) {
    return larger(stored_extent(product, which, cell_or).inner, 1);
}

/* The tiled orders round the columns up to 32, each tile a leading dimension long, which this exceeds too. */
int64_t matrix_span(const struct plan_product *product, unsigned which) {
    int64_t ld = larger(cell_or(product->matrices[which].ld, 0), matrix_least_ld(product, which));
    return size_times(ld, larger(stored_extent(product, which, cell_or).outer, 1));
}

int64_t matrix_batch_span(const struct plan_product *product, unsigned which) {
    const struct plan_matrix *matrix = &product->matrices[which];
    int64_t batch = larger(cell_or(matrix->batch, 1), cell_or(product->batch, 1));
    return size_plus(matrix_span(product, which), size_times(size_magnitude(cell_or(matrix->stride, 0)), batch - 1));
}

/* ---- What follows from a change ---- */

/* What was packed stays packed, and a gap stays where there is room. What was too small is left for its own change. */
static int64_t follow(int64_t recorded, int64_t packed_before, int64_t packed_now) {
    return recorded == packed_before ? packed_now : recorded > packed_before ? larger(recorded, packed_now) : recorded;
}

static void settle_layout(const struct plan_product *product, unsigned which, bool conform) {
    const struct plan_matrix *matrix = &product->matrices[which];
    struct extent before = implied_extent(product, which, recorded_or), now = implied_extent(product, which, cell_or);
    if (conform || now.inner != before.inner)
        cell_set(matrix->rows, now.inner);
    if (conform || now.outer != before.outer)
        cell_set(matrix->columns, now.outer);
    if (conform || (cell_changed(product->batch) && recorded_or(matrix->batch, 0) == product->batch.recorded))
        cell_set(matrix->batch, cell_or(product->batch, 1));
}

static void settle_strides(const struct plan_product *product, unsigned which) {
    const struct plan_matrix *matrix = &product->matrices[which];
    struct extent before = stored_extent(product, which, recorded_or), now = stored_extent(product, which, cell_or);
    int64_t unit = *matrix->ld_unit.value;
    if (now.inner != before.inner)
        *matrix->ld.value = follow(matrix->ld.recorded, larger(before.inner, 1), larger(now.inner, 1));
    if (unit)
        *matrix->ld.value = size_multiple(larger(*matrix->ld.value, now.inner), unit);
    if (recorded_or(matrix->stride, 0) <= 0)
        return;
    *matrix->stride.value = follow(matrix->stride.recorded, size_times(matrix->ld.recorded, before.outer),
                                   size_times(*matrix->ld.value, now.outer));
    if (unit)
        *matrix->stride.value = size_multiple(*matrix->stride.value, unit);
}

void products_settle(struct products *products) {
    if (cell_changed(products->type_set))
        type_set_apply(products, (size_t)*products->type_set.value);
    for (const struct plan_product *product = products->list; product && product < products->list + products->count;
         product++) {
        for (unsigned which = 0; which < MATRIX_COUNT; which++) {
            const struct plan_matrix *matrix = &product->matrices[which];
            bool shares_layout = which == D && matrix->ld.value == matrix[-1].ld.value;
            if (matrix->ld.value && !shares_layout) {
                settle_layout(product, which, cell_changed(products->conform));
                settle_strides(product, which);
            }
        }
    }
}
