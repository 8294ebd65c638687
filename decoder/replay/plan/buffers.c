/* How large each buffer must be. The trace holds no sizes, so they come from the arguments beside the pointer. Every
 * bound errs on the large side. */
#include "decoder/replay/plan/problem.h"

enum { SMALLEST_BUFFER = 256, SCALE_TABLE_PADDING = 65536 };

/* What one argument needs of its buffer. A negative size is unknown. */
struct need {
    int64_t size, pointers, alignment;
    bool two_sided;
    const struct operand *contents;
};

/* "workSpaceSizeInBytes" goes with "workspace", and "weightSpaceSize" with "dweightSpace". */
struct operand *size_operand_of(const struct step *step, unsigned buffer_index) {
    for (unsigned i = 0; i < step->function->param_count; i++) {
        const struct api_param *param = &step->function->params[i];
        const char *suffix = strstr(param->name, "Size");
        if (suffix && param->base == API_UINT && param->passing == API_BY_VALUE &&
            strcasestr(step->function->params[buffer_index].name,
                       text("%.*s", (int)(suffix - param->name), param->name)))
            return &step->operands[i];
    }
    return NULL;
}

/* ---- cuDNN ---- */

static struct need largest_tensor(const struct tensors *tensors) {
    struct need need = {0};
    for (size_t i = 0; i < tensors->count; i++) {
        need.size = larger(need.size, tensor_bytes(&tensors->list[i]));
        need.two_sided |= tensor_runs_backwards(&tensors->list[i]);
    }
    return need;
}

/* Data follows its descriptor in every prototype. */
static struct need tensor_need(const struct tensors *tensors, const struct step *step, unsigned index) {
    const char *name = step->function->params[index].name;
    if (same_text(name, "devSeqLengths")) {
        const struct tensor *input = tensor_of(tensors, step_object(step, "xDesc"));
        const struct operand *lengths = input ? input->lengths : NULL;
        return (struct need){lengths ? (int64_t)(lengths->count * sizeof(int32_t)) : 0, .contents = lengths};
    }
    if (matches("colBuffer dev* *[lL]abels", name))
        return (struct need){.size = -1};
    for (unsigned i = index; i-- > 0 && !matches("*grid *theta reordered* biasData", name);) {
        const struct operand *before = &step->operands[i];
        const struct tensor *tensor =
            before->kind == OPERAND_OBJECTS && before->count ? tensor_of(tensors, (int)before->values[0]) : NULL;
        if (tensor)
            return (struct need){tensor_bytes(tensor), .two_sided = tensor_runs_backwards(tensor),
                                 .alignment = cell_changed(tensor->type) ? WIDEST_ELEMENT : 0};
        if (before->kind == OPERAND_OBJECTS)
            break; /* a descriptor that was derived from another, or is NULL */
    }
    struct need need = largest_tensor(tensors);
    need.size = size_times(need.size, 4); /* a sampling grid has two values a pixel, and statistics are wider */
    return need;
}

/* ---- cuBLAS ---- */

static bool takes_pointer_arrays(const struct step *step) {
    return function_is(step->function, "cublas*Batched*") && !function_is(step->function, "*Strided*");
}

static struct need matrix_need(const struct products *products, const struct step *step, unsigned which) {
    struct need need = {0};
    for (const struct plan_product *product = products->list; product < products->list + products->count; product++) {
        const struct plan_matrix *matrix = &product->matrices[which];
        int64_t bytes = element_room(cell_or(matrix->type, function_data_type(step->function)));
        need.size = larger(need.size, size_times(matrix_batch_span(product, which), bytes));
        need.pointers =
            takes_pointer_arrays(step) ? size_plus(need.pointers, larger(cell_or(product->batch, 1), 1)) : 0;
        need.two_sided |= cell_or(matrix->stride, 0) < 0;
        need.alignment = cell_changed(matrix->type) ? bytes : 0;
    }
    return need;
}

/* A bias, a table of scales, an auxiliary output or a vector of factors. */
static struct need attachment_need(const struct problem *problem, const struct step *step, const char *name) {
    int64_t elements = 0, sides = 0;
    for (size_t i = 0; i < problem->products.count; i++) {
        const struct plan_product *product = &problem->products.list[i];
        for (unsigned which = 0; which < MATRIX_COUNT; which++)
            elements = larger(elements, matrix_batch_span(product, which));
        int64_t pitch = cell_or(object_cell(problem->plan, step->object, "EPILOGUE_AUX_LD", 0), 0);
        int64_t stride = cell_or(object_cell(problem->plan, step->object, "*_BATCH_STRIDE", 0), 0);
        int64_t m = cell_or(product->sizes[SIZE_M], 0), n = cell_or(product->sizes[SIZE_N], 0);
        int64_t side = same_text(name, "EPILOGUE_AUX_POINTER") ? size_times(larger(pitch, m), n) : larger(m, n);
        sides = size_plus(sides, size_times(larger(side, stride), larger(cell_or(product->batch, 1), 1)));
    }
    int64_t blocks = strstr(name, "SCALE") ? elements / 4 + SCALE_TABLE_PADDING : 0;
    return (struct need){.size = size_plus(size_times(sides, WIDEST_ELEMENT), blocks)};
}

/* Outside GEMM: a matrix is followed by its leading dimension, and a vector by its increment. */
static struct need blas_need(const struct step *step, unsigned index) {
    int64_t longest = 1, pitch = -1, stride = 0, batch = 1;
    for (unsigned i = 0; i < step->function->param_count; i++)
        if (matches("m n k", step->function->params[i].name))
            longest = larger(longest, step->operands[i].values[0]);
    for (unsigned i = index + 1; i < step->function->param_count && step->operands[i].kind == OPERAND_NUMBERS; i++) {
        const char *name = step->function->params[i].name;
        if (matches("ld* inc?", name))
            pitch = larger(size_magnitude(step->operands[i].values[0]), 1);
        stride = starts_with(name, "stride") ? step->operands[i].values[0] : stride;
    }
    if (step_operand(step, "batchCount batchSize"))
        batch = larger(step_operand(step, "batchCount batchSize")->values[0], 1);
    if (pitch < 0)
        return (struct need){.size = matches("result alpha beta", step->function->params[index].name) ? 0 : -1};
    int64_t elements = size_plus(size_times(pitch, longest), size_times(size_magnitude(stride), batch - 1));
    bool typed_by_name = !function_is(step->function, "*Ex cublasIz* cublasDz* cublasSc* cublasI[cd]*");
    int64_t bytes = typed_by_name ? element_room(function_data_type(step->function)) : WIDEST_ELEMENT;
    return (struct need){size_times(elements, bytes), takes_pointer_arrays(step) ? batch : 0, .two_sided = stride < 0};
}

/* ---- Any buffer ---- */

static bool reads_buffers(const struct step *call) {
    return !(call->function->flags & API_INSTANT) && !function_is(call->function, "cudnnBackend* cublasLtMatmulAlgo*");
}

static struct need need_of(const struct problem *problem, const struct step *step, unsigned index) {
    const struct operand *size = size_operand_of(step, index);
    if (size)
        return (struct need){.size = size->values[0] < 0 ? BOUNDLESS : bounded(size->values[0])};
    if (!reads_buffers(plan_target(problem->plan)))
        return (struct need){0};
    if (step->function->family == API_CUDNN)
        return tensor_need(&problem->tensors, step, index);
    for (unsigned which = 0; problem->products.count && which < MATRIX_COUNT; which++)
        if (problem->products.list[0].matrices[which].data == &step->operands[index])
            return matrix_need(&problem->products, step, which);
    if (problem->products.count || step != plan_target(problem->plan))
        return attachment_need(problem, step, operand_name(step, index));
    return blas_need(step, index);
}

static void provide(struct plan_buffer *buffer, struct need need) {
    buffer->size = larger(buffer->size, larger(need.size, SMALLEST_BUFFER));
    buffer->pointers = larger(buffer->pointers, need.pointers);
    buffer->alignment = need.pointers ? buffer->alignment : larger(buffer->alignment, need.alignment);
    buffer->two_sided |= need.two_sided;
    buffer->contents = need.contents ? need.contents : buffer->contents;
}

const char *size_buffers(struct problem *problem) {
    struct plan *plan = problem->plan;
    for (struct plan_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
        buffer->size = buffer->pointers = buffer->two_sided = 0;
        buffer->contents = NULL;
    }
    for (const struct step *step = plan->steps; step <= plan_target(plan); step++) {
        for (unsigned i = 0; i < step->function->param_count; i++) {
            const struct operand *operand = &step->operands[i];
            if (operand->kind != OPERAND_BUFFERS || operand->absent)
                continue;
            struct need need = need_of(problem, step, i);
            if (need.size < 0)
                return text("the size or the contents of %s cannot be told from the call", operand_name(step, i));
            for (size_t element = 0; element < operand->count; element++)
                if (operand->values[element] != NO_OBJECT)
                    provide(&plan->buffers[operand->values[element]], need);
        }
    }
    return NULL;
}
