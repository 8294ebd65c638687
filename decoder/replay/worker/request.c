#include "decoder/replay/worker/session.h"

static json_t *json_values(const struct operand *operand) {
    json_t *values = json_array();
    for (size_t i = 0; operand && i < operand->count; i++)
        json_array_append_new(values, json_integer(operand->values[i]));
    return values;
}

static json_t *json_step(const struct step *step) {
    json_t *operands = json_array();
    for (const struct operand *operand = step->operands; operand < step->operands + step->function->param_count;
         operand++)
        json_array_append_new(operands, operand->absent
                                            ? json_null()
                                            : json_pack("[i, b, i, o]", (int)operand->kind, operand->by_pointer,
                                                        (int)operand->type->size, json_values(operand)));
    return json_pack("{s:s, s:b, s:o}", "function", step->function->name, "may_fail", step->failed, "operands",
                     operands);
}

/* Most attributes may well have no elements. Only a search is meant to have results. */
static bool is_search(const struct step *call) {
    const struct api_function *function = call->function;
    return function->results != API_NONE &&
           (function->key == API_NONE || call->operands[function->key].values[0] == CUDNN_HEURISTIC_RESULTS);
}

json_t *plan_request(const struct plan *plan) {
    if (!plan)
        return json_object();
    json_t *steps = json_array(), *buffers = json_array(), *objects = json_array();
    for (const struct step *step = plan->steps; step <= plan_target(plan); step++)
        if (step_is_made(step))
            json_array_append_new(steps, json_step(step));
    for (const struct plan_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
        json_array_append_new(buffers, json_pack("[I, I, b, I, o]", (json_int_t)buffer->size,
                                                 (json_int_t)buffer->alignment, buffer->two_sided,
                                                 (json_int_t)buffer->pointers, json_values(buffer->contents)));
    for (size_t i = 0; i < plan->object_count; i++)
        json_array_append_new(objects, json_string(plan->objects[i].type_name));
    return json_pack("{s:o, s:o, s:o, s:b, s:b}", "steps", steps, "buffers", buffers, "objects", objects, "needs_gpu",
                     plan->needs_gpu, "is_search", is_search(plan_target(plan)));
}
