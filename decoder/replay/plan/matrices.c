#include "decoder/replay/plan/matrices.h"

enum { ORDER_COLUMNS, ORDER_ROWS };

static struct site group_site(const struct plan *plan, const char *name, size_t group) {
    return modelled(step_site(plan, plan_target(plan), text("%s %s_array", name, name), group));
}

static struct product classic_product(const struct plan *plan, size_t group) {
    const struct step *call = plan_target(plan);
    struct product product = {
        {group_site(plan, "m", group), group_site(plan, "n", group), group_site(plan, "k", group)},
        .batch = modelled(step_site(plan, call, "batchCount group_size", group))};
    for (int which = MATRIX_A; which <= MATRIX_C; which++)
        product.matrices[which] =
            (struct matrix){.ld = group_site(plan, text("ld%c", 'a' + which), group),
                            .stride = group_site(plan, text("stride%c", 'A' + which), 0),
                            .transpose = group_site(plan, text("trans%c", 'a' + which), group),
                            .type = group_site(plan, text("%ctype", 'A' + which), 0),
                            .ld_unit = derived_site("", "", 0),
                            .data = step_operand(call, text("%c %carray", 'A' + which, 'A' + which))};
    return product;
}

static struct matrix layout_matrix(const struct plan *plan, int operation, int which) {
    const struct step *call = plan_target(plan);
    int layout = step_object(call, text("%cdesc", 'A' + which));
    return (struct matrix){.ld = modelled(object_site(plan, layout, "ld LD", 0)),
                           .stride = modelled(object_site(plan, layout, "STRIDED_BATCH_OFFSET", 0)),
                           .transpose = which <= MATRIX_B
                                            ? modelled(object_site(plan, operation, text("TRANS%c", 'A' + which), 0))
                                            : (struct site){0},
                           .type = modelled(object_site(plan, layout, "type TYPE", 0)),
                           .rows = modelled(object_site(plan, layout, "rows ROWS", 0)),
                           .columns = modelled(object_site(plan, layout, "cols COLS", 0)),
                           .order = modelled(object_site(plan, layout, "ORDER", 0)),
                           .batch = modelled(object_site(plan, layout, "BATCH_COUNT", 0)),
                           .ld_unit = derived_site("", "", 0),
                           .data = step_operand(call, text("%c", 'A' + which))};
}

/* cuBLASLt is given no m, n and k, so they are read from the inputs' layouts. */
static struct product layout_product(const struct plan *plan, int operation) {
    struct product product = {0};
    for (int which = 0; which < MATRICES; which++)
        product.matrices[which] = layout_matrix(plan, operation, which);
    const struct matrix *a = &product.matrices[MATRIX_A], *b = &product.matrices[MATRIX_B];
    bool a_turned = site_or(a->transpose, 0), b_turned = site_or(b->transpose, 0);
    product.sizes[SIZE_M] = derived_site("m", "", site_or(a_turned ? a->columns : a->rows, 0));
    product.sizes[SIZE_N] = derived_site("n", "", site_or(b_turned ? b->rows : b->columns, 0));
    product.sizes[SIZE_K] = derived_site("k", "", site_or(a_turned ? a->rows : a->columns, 0));
    product.batch = derived_site("batch count", "", site_or(product.matrices[MATRIX_D].batch, site_or(a->batch, 1)));
    return product;
}

struct products products_find(const struct plan *plan) {
    const struct step *call = plan_target(plan);
    struct products products = {.type_set = derived_site("", "", -1), .conform = derived_site("", "", 0)};
    if (call->function->family == API_CUBLASLT && step_operand(call, "Adesc")) {
        int operation = step_object(call, "computeDesc operationDesc transformDesc");
        struct product product = layout_product(plan, operation);
        products.list = arena_copy(&scratch, &product, sizeof product);
        products.count = 1;
        products.compute = modelled(object_site(plan, operation, "computeType COMPUTE_TYPE", 0));
        products.scale = modelled(object_site(plan, operation, "scaleType SCALE_TYPE", 0));
    } else if (function_is(call->function, "cublas*[gG]emm*") && step_operand(call, "k k_array")) {
        size_t groups = step_operand(call, "k k_array")->count;
        products.list = arena_allocate(&scratch, groups * sizeof *products.list);
        for (; products.count < groups; products.count++)
            products.list[products.count] = classic_product(plan, products.count);
        products.compute = group_site(plan, "computeType", 0);
    }
    return products;
}

/* ---- Shapes ---- */

/* A matrix in memory: `outer` runs of `inner` elements, a leading dimension apart. */
struct shape {
    int64_t inner, outer;
};

typedef int64_t reader(struct site site, int64_t missing);

/* The rows and columns that m, n and k call for. */
static struct shape implied_shape(const struct product *product, unsigned which, reader *read) {
    static const int axes[MATRICES][2] = {{SIZE_M, SIZE_K}, {SIZE_K, SIZE_N}, {SIZE_M, SIZE_N}, {SIZE_M, SIZE_N}};
    bool turned = read(product->matrices[which].transpose, 0) != 0;
    return (struct shape){read(product->sizes[axes[which][turned]], 0), read(product->sizes[axes[which][!turned]], 0)};
}

static struct shape stored_shape(const struct product *product, unsigned which, reader *read) {
    const struct matrix *matrix = &product->matrices[which];
    struct shape shape = implied_shape(product, which, read);
    shape = (struct shape){read(matrix->rows, shape.inner), read(matrix->columns, shape.outer)};
    return read(matrix->order, ORDER_COLUMNS) == ORDER_ROWS ? (struct shape){shape.outer, shape.inner} : shape;
}

int64_t matrix_least_ld(const struct product *product, unsigned which) {
    return larger(stored_shape(product, which, site_or).inner, 1);
}

/* The tiled orders round the columns up to 32, each tile a leading dimension long, which this exceeds too. */
int64_t matrix_span(const struct product *product, unsigned which) {
    int64_t ld = larger(site_or(product->matrices[which].ld, 0), matrix_least_ld(product, which));
    return size_times(ld, larger(stored_shape(product, which, site_or).outer, 1));
}

int64_t matrix_batch_span(const struct product *product, unsigned which) {
    const struct matrix *matrix = &product->matrices[which];
    int64_t batch = larger(site_or(matrix->batch, 1), site_or(product->batch, 1));
    return size_plus(matrix_span(product, which), size_times(size_magnitude(site_or(matrix->stride, 0)), batch - 1));
}

/* ---- What follows from a change ---- */

/* What was packed stays packed, and a gap stays where there is room. What was too small is left for its own change. */
static int64_t follow(int64_t recorded, int64_t packed_before, int64_t packed_now) {
    return recorded == packed_before ? packed_now : recorded > packed_before ? larger(recorded, packed_now) : recorded;
}

static void settle_layout(const struct product *product, unsigned which, bool conform) {
    const struct matrix *matrix = &product->matrices[which];
    struct shape before = implied_shape(product, which, recorded_or), now = implied_shape(product, which, site_or);
    if (conform || now.inner != before.inner)
        site_set(matrix->rows, now.inner);
    if (conform || now.outer != before.outer)
        site_set(matrix->columns, now.outer);
    if (conform || (site_changed(product->batch) && recorded_or(matrix->batch, 0) == product->batch.recorded))
        site_set(matrix->batch, site_or(product->batch, 1));
}

static void settle_strides(const struct product *product, unsigned which) {
    const struct matrix *matrix = &product->matrices[which];
    struct shape before = stored_shape(product, which, recorded_or), now = stored_shape(product, which, site_or);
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
    if (site_changed(products->type_set))
        type_set_apply(products, (size_t)*products->type_set.value);
    for (const struct product *product = products->list; product && product < products->list + products->count;
         product++) {
        for (unsigned which = 0; which < MATRICES; which++) {
            const struct matrix *matrix = &product->matrices[which];
            bool shares_layout = which == MATRIX_D && matrix->ld.value == matrix[-1].ld.value;
            if (matrix->ld.value && !shares_layout) {
                settle_layout(product, which, site_changed(products->conform));
                settle_strides(product, which);
            }
        }
    }
}
