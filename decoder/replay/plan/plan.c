#include "decoder/replay/plan/plan.h"

#include "decoder/base/output.h"

const struct replayed_library replayed_libraries[API_FAMILIES] = {
    [API_CUDA] = {"cuda.h", "driver_status_name"},         [API_CUDNN] = {"cudnn.h", "cudnnGetErrorString"},
    [API_CUBLAS] = {"cublas_v2.h", "cublasGetStatusName"}, [API_CUBLASLT] = {"cublasLt.h", "cublasLtGetStatusName"},
    [API_CUFFT] = {"cufftXt.h", "fft_status_name"},
};

void plan_add_caveat(struct plan *plan, const char *caveat) {
    if (!plan->caveats || !strstr(plan->caveats, caveat))
        plan->caveats = joined(plan->caveats, "; ", caveat);
}

void plan_reset(struct plan *plan) {
    for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        for (struct operand *operand = step->operands; operand < step->operands + step->function->param_count;
             operand++) {
            operand->absent = operand->was_absent;
            operand->count = operand->recorded_count;
            memcpy(operand->values, operand->recorded, operand->count * sizeof *operand->values);
        }
    }
    for (size_t i = 0; i < plan->buffer_count; i++)
        plan->buffers[i].alignment = plan->buffers[i].recorded_alignment;
}

bool operand_changed(const struct operand *operand) {
    return operand->absent != operand->was_absent || operand->count != operand->recorded_count ||
           memcmp(operand->values, operand->recorded, operand->count * sizeof *operand->values) != 0;
}

bool step_is_made(const struct step *step) {
    for (unsigned i = 0; step->optional && i < step->function->param_count; i++)
        if (operand_changed(&step->operands[i]))
            return true;
    return !step->optional;
}

const char *operand_name(const struct step *step, unsigned index) {
    const struct api_param *param = &step->function->params[index];
    return step->attribute && (param->base == API_ATTR || param->base == API_BYTES) ? step->attribute : param->name;
}

struct operand *step_operand(const struct step *step, const char *names) {
    for (unsigned i = 0; i < step->function->param_count; i++)
        if (matches(names, operand_name(step, i)))
            return &step->operands[i];
    return NULL;
}

int step_object(const struct step *step, const char *names) {
    const struct operand *operand = step_operand(step, names);
    return operand && operand->kind == OPERAND_OBJECTS && operand->count ? (int)operand->values[0] : NO_OBJECT;
}

/* ---- Cells ---- */

struct cell cell_at(const struct plan *plan, const struct step *step, unsigned index, size_t element) {
    struct operand *operand = &step->operands[index];
    if (element >= operand->recorded_count || operand->was_absent)
        return (struct cell){0};
    const struct api_param *param = &step->function->params[index];
    const char *name = operand_name(step, index);
    if (step != plan_target(plan) && step->object != NO_OBJECT) {
        const struct plan_object *object = &plan->objects[step->object];
        name += starts_with(name, text("%s_", object->backend_type)) ? strlen(object->backend_type) + 1 : 0;
        name = text("%s.%s", object->name, name);
    }
    if (param->passing == API_ARRAY && (!step->attribute || operand->recorded_count > 1))
        name = text("%s[%zu]", name, element);
    return (struct cell){&operand->values[element], operand->recorded[element], operand->type, name, operand};
}

struct cell step_cell(const struct plan *plan, const struct step *step, const char *names, size_t element) {
    const struct operand *operand = step_operand(step, names);
    if (!operand || operand->kind == OPERAND_OUTPUT)
        return (struct cell){0};
    return cell_at(plan, step, (unsigned)(operand - step->operands), element);
}

struct cell object_cell(const struct plan *plan, int object, const char *names, size_t element) {
    for (size_t i = plan->step_count; object != NO_OBJECT && i-- > 0;)
        if (plan->steps[i].object == object && step_operand(&plan->steps[i], names))
            return step_cell(plan, &plan->steps[i], names, element);
    return (struct cell){0};
}

struct cell derived_cell(const char *name, const char *enum_type, int64_t recorded) {
    struct api_param type = {.base = *enum_type ? API_ENUM : API_INT, .size = 8, .type_name = enum_type};
    return (struct cell){arena_copy(&scratch, &recorded, sizeof recorded), recorded,
                         arena_copy(&scratch, &type, sizeof type), name, NULL};
}

struct cell modelled(struct cell cell) {
    if (cell.operand)
        cell.operand->modelled = true;
    return cell;
}

/* ---- Sizes ---- */

int64_t bounded(int64_t size) {
    return size < 0 ? 0 : size < BOUNDLESS ? size : BOUNDLESS;
}

int64_t size_times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(bounded(a), bounded(b), &product) ? BOUNDLESS : bounded(product);
}

int64_t size_plus(int64_t a, int64_t b) {
    return bounded(bounded(a) + bounded(b));
}

int64_t size_magnitude(int64_t value) {
    return value < -BOUNDLESS ? BOUNDLESS : bounded(value < 0 ? -value : value);
}

int64_t size_multiple(int64_t size, int64_t unit) {
    unit = larger(bounded(unit), 1);
    return size_times((larger(bounded(size), 1) + unit - 1) / unit, unit);
}
