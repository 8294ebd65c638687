#include "decoder/rules/cublas/product.h"

#include "decoder/model/object.h"

static const struct {
    const char *matrix, *array, *ld, *type, *stride, *layout;
} names[MATRIX_COUNT] = {
    {"A", "Aarray", "lda", "Atype", "strideA", "Adesc"},
    {"B", "Barray", "ldb", "Btype", "strideB", "Bdesc"},
    {"C", "Carray", "ldc", "Ctype", "strideC", "Cdesc"},
    {"D", NULL, "ldd", NULL, NULL, "Ddesc"},
};

/* ---- GEMMs ---- */

/* The type that the S, D, C, Z or H after "cublas" stands for. */
static int64_t type_in_name(const struct call *call) {
    switch (call_name(call)[strlen("cublas")]) {
    case 'D':
        return F64;
    case 'C':
        return C32;
    case 'Z':
        return C64;
    case 'H':
        return F16;
    default:
        return F32;
    }
}

static int64_t arg_or(const struct call *call, const char *name, int64_t otherwise) {
    return has_arg(call, name) ? arg(call, name) : otherwise;
}

enum { TRANSA, TRANSB, M, N, K, LDA, LDB, LDC, BATCH, SHAPE_COUNT };

static const struct {
    const char *single, *grouped;
} shape_names[SHAPE_COUNT] = {
    {"transa", "transa_array"}, {"transb", "transb_array"}, {"m", "m_array"},
    {"n", "n_array"},           {"k", "k_array"},           {"lda", "lda_array"},
    {"ldb", "ldb_array"},       {"ldc", "ldc_array"},       {"batchCount", "group_size"},
};

static struct product gemm_product(const struct call *call, const int64_t shape[SHAPE_COUNT]) {
    int64_t type = type_in_name(call), m = shape[M], n = shape[N], k = shape[K];
    int64_t rows[] = {shape[TRANSA] ? k : m, shape[TRANSB] ? n : k, m};
    int64_t columns[] = {shape[TRANSA] ? m : k, shape[TRANSB] ? k : n, n};
    struct product product = {.call = call, .transa = shape[TRANSA], .transb = shape[TRANSB], .m = m, .n = n, .k = k};
    product.compute = arg_or(call, "computeType", plain_compute(type));
    product.scale = type;
    product.by_pointer_arrays = has_arg(call, "Aarray");
    for (int i = A; i <= C; i++)
        product.matrices[i] =
            (struct matrix){.name = names[i].matrix,
                            .ld_name = names[i].ld,
                            .type = arg_or(call, names[i].type, type),
                            .rows = rows[i],
                            .columns = columns[i],
                            .ld = shape[LDA + i],
                            .batch = shape[BATCH],
                            .stride = arg(call, names[i].stride),
                            .address = arg_address(call, product.by_pointer_arrays ? names[i].array : names[i].matrix),
                            .promised_alignment = UNKNOWN_ALIGNMENT};
    product.matrices[D] = product.matrices[C];
    return product;
}

static bool check_gemm(struct finding *finding, const struct call *call, product_check *check) {
    int64_t shape[SHAPE_COUNT];
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        shape[i] = i == BATCH ? arg_or(call, shape_names[i].single, 1) : arg(call, shape_names[i].single);
    struct product product = gemm_product(call, shape);
    return check(finding, &product);
}

static bool check_groups(struct finding *finding, const struct call *call, product_check *check) {
    struct value arrays[SHAPE_COUNT];
    size_t count = SIZE_MAX;
    for (size_t i = 0; i < SHAPE_COUNT; i++) {
        arrays[i] = arg_value(call, shape_names[i].grouped);
        count = min_u64(count, arrays[i].bytes ? arrays[i].count : 0);
    }
    for (size_t group = 0; group < count; group++) {
        int64_t shape[SHAPE_COUNT];
        for (size_t i = 0; i < SHAPE_COUNT; i++)
            shape[i] = value_int(arrays[i], group);
        struct product product = gemm_product(call, shape);
        for (int i = A; i <= D; i++)
            product.matrices[i].ld_name = text("%s_array[%zu]", product.matrices[i].ld_name, group);
        if (check(finding, &product))
            return true;
    }
    return false;
}

/* ---- cuBLASLt ---- */

int64_t attribute_or(const struct object *object, const char *attribute, int64_t otherwise) {
    struct value value = object_attribute(object, attribute);
    return value.bytes ? value_int(value, 0) : otherwise;
}

int64_t promised_alignment(const struct object *preference, int matrix) {
    const char *attribute = text("CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_%s_BYTES", names[matrix].matrix);
    return alignment_of((uint64_t)attribute_or(preference, attribute, UNKNOWN_ALIGNMENT));
}

bool read_layout(const struct call *call, int index, struct matrix *matrix) {
    const struct object *layout = call_object(call, names[index].layout);
    const struct call *made = object_creation(layout);
    if (!made)
        return false;
    *matrix = (struct matrix){.name = names[index].matrix,
                              .ld_name = names[index].ld,
                              .type = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_TYPE", arg(made, "type")),
                              .order = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_ORDER", ORDER_COL),
                              .rows = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_ROWS", arg(made, "rows")),
                              .columns = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_COLS", arg(made, "cols")),
                              .ld = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_LD", arg(made, "ld")),
                              .batch = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT", 1),
                              .stride = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET", 0),
                              .by_pointer_array = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_BATCH_MODE", 0) != 0,
                              .is_planar = attribute_or(layout, "CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET", 0) != 0,
                              .address = arg_address(call, names[index].matrix),
                              .promised_alignment = promised_alignment(call_object(call, "preference"), index)};
    return true;
}

/* Without a descriptor, C is like D. */
static bool read_layouts(const struct call *call, struct product *product) {
    struct matrix *all = product->matrices;
    if (!read_layout(call, A, &all[A]) || !read_layout(call, B, &all[B]) || !read_layout(call, D, &all[D]))
        return false;
    if (arg_address(call, "Cdesc"))
        return read_layout(call, C, &all[C]);
    all[C] = all[D];
    all[C].address = 0;
    return true;
}

static bool check_lt(struct finding *finding, const struct call *call, product_check *check) {
    const struct object *operation = call_object(call, has_arg(call, "computeDesc") ? "computeDesc" : "operationDesc");
    const struct call *made = object_creation(operation);
    struct product product = {.call = call, .operation = operation};
    if (!made || !read_layouts(call, &product))
        return false;
    product.by_pointer_arrays = product.matrices[A].by_pointer_array;
    product.compute = attribute_or(operation, "CUBLASLT_MATMUL_DESC_COMPUTE_TYPE", arg(made, "computeType"));
    product.scale = attribute_or(operation, "CUBLASLT_MATMUL_DESC_SCALE_TYPE", arg(made, "scaleType"));
    product.transa = attribute_or(operation, "CUBLASLT_MATMUL_DESC_TRANSA", OP_N);
    product.transb = attribute_or(operation, "CUBLASLT_MATMUL_DESC_TRANSB", OP_N);
    product.m = product.transa ? product.matrices[A].columns : product.matrices[A].rows;
    product.k = product.transa ? product.matrices[A].rows : product.matrices[A].columns;
    product.n = product.transb ? product.matrices[B].rows : product.matrices[B].columns;
    return check(finding, &product);
}

/* ---- Either ---- */

bool check_products(struct finding *finding, const struct call *call, product_check *check) {
    bool came_back_empty = call_succeeded(call) && record_found_nothing(call->record, call->function);
    if (call_succeeded(call) && (finding->grade == GRADE_WARNING) == came_back_empty)
        return false;
    bool found = call->function->family == API_CUBLASLT ? check_lt(finding, call, check)
                 : has_arg(call, "group_count")         ? check_groups(finding, call, check)
                                                        : check_gemm(finding, call, check);
    proven_only_if(finding, !came_back_empty); /* the preference may have ruled out every algorithm first */
    return found;
}
