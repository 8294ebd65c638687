/* A fix in words, and as the JSON of the arguments that it changes. */
#include "decoder/replay/search/search.h"
#include "decoder/report/call_text.h"
#include "decoder/report/json.h"

static struct value value_of(const struct api_param *type, const int64_t *values, size_t count, bool is_array) {
    uint8_t *bytes = arena_allocate(&scratch, count * type->size);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * type->size, &values[i], type->size);
    return (struct value){.type = type, .bytes = bytes, .count = count, .is_array = is_array};
}

static const char *cell_value_text(struct cell cell, int64_t value) {
    return value_text(value_of(cell.type, &value, 1, false));
}

/* ---- Words ---- */

/* Those that get one value are named together, as in "Atype = Btype = R_32F". */
static const char *shown_text(struct cells shown) {
    const char *list = "";
    struct cell last = {0};
    for (size_t i = 0; i <= shown.count; i++) {
        struct cell cell = i < shown.count ? shown.list[i] : (struct cell){0};
        if (i < shown.count && !cell_changed(cell))
            continue;
        bool alike = last.value && cell.value && *cell.value == *last.value &&
                     same_text(cell.type->type_name, last.type->type_name);
        if (last.value && !alike)
            list = text("%s = %s", list, cell_value_text(last, *last.value));
        if (cell.value)
            list = joined(list, alike ? " = " : ", ", cell.name);
        last = cell;
    }
    return list;
}

static const char *change_text(const struct adjustment *adjustment, struct setting setting) {
    if (adjustment->wording)
        return adjustment->wording;
    if (adjustment->shown.count)
        return shown_text(adjustment->shown);
    if (adjustment->kind == CHANGE_ALIGNMENT && !adjustment->cell.operand)
        return text("%s aligned to %s", adjustment->cell.name, counted(setting.value, "byte"));
    const char *change = text("%s = %s", adjustment->cell.name, cell_value_text(adjustment->cell, setting.value));
    return setting.has_edge ? text("%s (%s still fails)", change, cell_value_text(adjustment->cell, setting.edge))
                            : change;
}

/* ---- JSON ---- */

static json_t *json_operand(const struct plan *plan, const struct step *step, unsigned index) {
    const struct operand *operand = &step->operands[index];
    const struct api_param *param = &step->function->params[index];
    if (operand->absent)
        return json_null();
    if (operand->kind == OPERAND_NUMBERS)
        return json_value(value_of(operand->type, operand->values, operand->count,
                                   param->passing == API_ARRAY && param->base != API_BYTES));
    /* The job's address rounded up, or else any that is aligned so. */
    const struct plan_buffer *buffer = operand->kind == OPERAND_BUFFERS ? &plan->buffers[operand->values[0]] : NULL;
    uint64_t alignment = buffer ? (uint64_t)buffer->alignment : FULL_ALIGNMENT;
    return json_text(text("0x%" PRIx64, round_up(buffer && buffer->address ? buffer->address : 1, alignment)));
}

static bool is_changed(const struct plan *plan, const struct operand *operand) {
    if (operand->kind == OPERAND_BUFFERS && !operand->absent && operand->count == 1 &&
        operand->values[0] != NO_OBJECT) {
        const struct plan_buffer *buffer = &plan->buffers[operand->values[0]];
        return operand->was_absent || buffer->alignment != buffer->recorded_alignment;
    }
    return operand->kind == OPERAND_FACTOR ? operand->absent != operand->was_absent : operand_changed(operand);
}

static json_t *member(json_t *parent, const char *key) {
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

/* A descriptor's values go under each argument that names it. One that is held by another goes under the argument
 * that leads to it, and there under its own name. */
static void put_in_descriptor(json_t *arguments, const struct plan *plan, int object, const char *key, json_t *value) {
    const struct step *call = plan_target(plan);
    bool named = false;
    for (unsigned i = 0; i < call->function->param_count; i++) {
        if (call->operands[i].kind == OPERAND_OBJECTS && call->operands[i].count &&
            call->operands[i].values[0] == object) {
            json_object_set(member(arguments, call->function->params[i].name), key, value);
            named = true;
        }
    }
    const struct plan_object *held = &plan->objects[object];
    if (!named)
        json_object_set(member(member(arguments, call->function->params[held->argument].name), held->name), key, value);
    json_decref(value);
}

static json_t *changed_arguments(const struct plan *plan) {
    json_t *arguments = json_object();
    for (const struct step *step = plan->steps; step <= plan_target(plan); step++) {
        for (unsigned i = 0; i < step->function->param_count; i++) {
            if (!is_changed(plan, &step->operands[i]))
                continue;
            if (step == plan_target(plan))
                json_object_set_new(arguments, step->function->params[i].name, json_operand(plan, step, i));
            else if (step->object != NO_OBJECT)
                put_in_descriptor(arguments, plan, step->object, operand_name(step, i), json_operand(plan, step, i));
        }
    }
    return arguments;
}

struct fix describe_fix(const struct problem *problem, const struct adjustments *adjustments,
                        const struct setting *settings) {
    struct fix fix = {"", 0, changed_arguments(problem->plan)};
    for (size_t i = 0; i < adjustments->count; i++) {
        const char *change = settings[i].value == adjustments->list[i].cell.recorded
                                 ? ""
                                 : change_text(&adjustments->list[i], settings[i]);
        if (*change) {
            fix.wording = joined(fix.wording, " and ", change);
            fix.kinds |= 1U << adjustments->list[i].kind;
        }
    }
    return fix;
}
