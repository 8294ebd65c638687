#include "decoder/rules/cudnn/operand.h"

/* A descriptor that was set longer before its use was handed over, not raced for. */
#define RACE_SECONDS 1.0

static const struct call *latest_step(const struct object *object) {
    return object && object->step_count ? &object->steps[object->step_count - 1] : NULL;
}

/* Whether the calling thread had set this descriptor, or another of the call's, shortly before `step`. */
static bool was_preparing(const struct call *call, const struct call *step) {
    for (unsigned i = 0; i < call->function->param_count; i++) {
        const struct object *object = call_object_at(call, i, 0);
        if (!ends_with(call->function->params[i].type_name, "Descriptor_t"))
            continue;
        for (size_t s = 0; object && s < object->step_count; s++) {
            const struct call *own = &object->steps[s];
            if (own != object_creation(object) && own->record->tid == call->record->tid && own->start <= step->start &&
                trace_seconds(call->trace, step->start - own->start) < RACE_SECONDS)
                return true;
        }
    }
    return false;
}

const struct call *foreign_step(const struct call *call, const char *name) {
    const struct object *object = call_object(call, name);
    const struct call *step = latest_step(object);
    if (!step || step == object_creation(object) || step->record->tid == call->record->tid)
        return NULL;
    return step->start > call->start || trace_seconds(call->trace, call->start - step->start) < RACE_SECONDS ? step
                                                                                                             : NULL;
}

const struct call *racing_step(const struct call *call, const char *name) {
    const struct call *step = foreign_step(call, name);
    return step && (step->start > call->start || was_preparing(call, step)) ? step : NULL;
}

const struct call *operand_setter(const struct call *call, const char *name, const char *setters) {
    const struct object *object = call_object(call, name);
    const struct call *setter = object_step(object, setters);
    for (const struct call *step = setter; step && step <= latest_step(object); step++)
        if (call_failed(step) || !call_is(step, "cudnnSet* cudnnRNNSetClip*"))
            return NULL;
    return racing_step(call, name) ? NULL : setter;
}

bool operand(const struct call *call, const char *names, struct shape *shape) {
    const char *name = take_name(&names);
    while (name && !has_arg(call, name))
        name = take_name(&names);
    const struct call *setter = name ? operand_setter(call, name, TENSOR_SETTERS " " FILTER_SETTERS) : NULL;
    if (!setter || !setter_shape(setter, shape) || first_empty_dim(shape) < shape->rank)
        return false;
    const struct call *foreign = foreign_step(call, name);
    shape->name =
        foreign ? text("%s (just set by thread %u, not this one)", name, (unsigned)foreign->record->tid) : name;
    return true;
}

struct operands operands(const struct call *call, const char *names) {
    struct operands found = {0};
    for (const char *name; found.count < COUNT_OF(found.at) && (name = take_name(&names));)
        found.count += operand(call, name, &found.at[found.count]);
    return found;
}

struct shape per_channel(const struct shape *tensor) {
    struct shape shape = *tensor;
    for (size_t i = 0; i < shape.rank; i++)
        shape.dims[i] = i == 1 ? shape.dims[i] : 1;
    return shape;
}

bool reads_forward_tensors(const struct call *call) {
    const char *name = has_arg(call, "poolingDesc") ? "poolingDesc" : "activationDesc";
    const struct call *setter = operand_setter(call, name, "cudnnSet*Descriptor");
    return setter && call_is(call, "cudnnPoolingBackward cudnnActivationBackward") &&
           matches("MAX* RELU", arg_enum(setter, "mode"));
}
