/* From a recorded call to a plan: each object that the call names is made again by the calls that made it. */
#include "decoder/model/incident.h"
#include "decoder/model/types.h"
#include "decoder/replay/builder.h"

enum { DEEPEST_OBJECT = 16, MOST_RESULTS = 64 };

#define DRIVER_FUNCTIONS "cuInit cuDeviceGet cuCtxCreate cuDevicePrimaryCtxRetain"
/* These write files, take code, or read host memory that the table knows only as a buffer. */
#define UNSAFE_FUNCTIONS                                                                                               \
    "*Logger* *Callback cublasXt* cublas[GS]etVector* cublas[GS]etMatrix* *FusedOps* cudnn*CudaGraph "                 \
    "cudnnSaveAlgorithm cudnnRestoreAlgorithm cudnnQueryRuntimeError"
/* Each of these describes the whole object, so what was set before does not count. */
#define WHOLE_SETTERS "cudnnSet*Descriptor cudnnSet*DescriptorEx cudnnSet*Descriptor_v? cudnnDerive*"

static int object_for(struct builder *builder, const struct object *source, const struct api_param *type,
                      const char *name, bool overwritten);

static const struct api_function *runnable_function(struct builder *builder, const struct call *call) {
    const char *name = call_name(call);
    /* A descriptor in the job's own memory is the same as one that the library allocates. */
    if (call != builder->plan->call && ends_with(name, "Init_internal"))
        name = text("%.*sCreate", (int)(strlen(name) - strlen("Init_internal")), name);
    const struct api_function *function = api_find(builtin_api(), name);
    if (!function)
        refuse(builder, text("this gpushim does not know %s", name));
    else if (function->family == API_CUDA && !function_is(function, DRIVER_FUNCTIONS))
        refuse(builder, "of the driver's calls only context creation is replayed; the others need the job's own "
                        "memory, streams and kernels");
    else if (function_is(function, UNSAFE_FUNCTIONS) || ends_with(function->name, "Init_internal"))
        refuse(builder, text("%s works on the job's own memory or files", name));
    return builder->refusal ? NULL : function;
}

static struct step new_step(const struct api_function *function, int object) {
    return (struct step){.function = function,
                         .operands = arena_allocate(&scratch, function->param_count * sizeof(struct operand)),
                         .object = object};
}

static void append_step(struct builder *builder, struct step step) {
    struct plan *plan = builder->plan;
    if (plan->step_count == MOST_STEPS)
        refuse(builder, "it needs too many calls before it");
    else if (!builder->refusal)
        plan->steps[plan->step_count++] = step;
}

static struct operand object_operand(const struct api_param *type, bool by_pointer, int object) {
    struct operand operand = new_operand(OPERAND_OBJECTS, type, by_pointer, 1);
    record_operand_value(&operand, 0, object);
    return operand;
}

static struct operand number_operand(const struct api_param *type, bool by_pointer, int64_t value) {
    struct operand operand = new_operand(OPERAND_NUMBERS, type, by_pointer, 1);
    record_operand_value(&operand, 0, value);
    return operand;
}

static int declare_object(struct builder *builder, const struct object *source, const char *type, const char *name) {
    struct plan *plan = builder->plan;
    if (plan->object_count == MOST_OBJECTS) {
        refuse(builder, "it has too many descriptors");
        return NO_OBJECT;
    }
    const char *variety = object_backend_type(source), *last_word = strrchr(name, '_');
    name = *variety && (!same_text(variety, "TENSOR") || !last_word) ? variety : last_word ? last_word + 1 : name;
    builder->sources[plan->object_count] = source;
    plan->objects[plan->object_count] = (struct plan_object){unique_name(plan, name), type, variety, builder->argument};
    return (int)plan->object_count++;
}

/* The function that makes an object of this type out of nothing, or NULL. */
static const struct api_function *plain_creator(const char *type_name) {
    const struct api_table *api = builtin_api();
    for (const struct api_function *function = api->functions; function < api->functions + api->count; function++)
        if (function->param_count == 1 && (function->params[0].flags & API_CREATES) &&
            same_text(function->params[0].type_name, type_name))
            return function;
    return NULL;
}

/* ---- Steps ---- */

/* The object that a step is part of. Any other that the step changes is made empty. */
struct owner {
    int index;
    const struct object *source;
};

/* cudnnBackendGetAttribute fills descriptors that the caller has made, of a type that the attribute implies. */
static int empty_backend_descriptor(struct builder *builder, const struct step *getter) {
    static const char *const types[][2] = {{"ENGINEHEUR_RESULTS", "ENGINECFG"}, {"*_ENGINE_CONFIG", "ENGINECFG"},
                                           {"ENGINECFG_ENGINE", "ENGINE"},      {"*_KNOB_CHOICES", "KNOB_CHOICE"},
                                           {"*_KNOB_INFO", "KNOB_INFO"},        {"*_LAYOUT_INFO", "LAYOUT_INFO"}};
    const struct api_function *creator = api_find(builtin_api(), "cudnnBackendCreateDescriptor");
    const struct operand *key = &getter->operands[getter->function->key];
    const char *attribute = enum_short_name(key->type->type_name, key->values[0]);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        int64_t type;
        if (!matches(types[i][0], attribute) ||
            !enum_value(creator->params[0].type_name, text("%s_DESCRIPTOR", types[i][1]), &type))
            continue;
        struct step step = new_step(creator, declare_object(builder, NULL, creator->params[1].type_name, types[i][1]));
        step.operands[0] = number_operand(&creator->params[0], false, type);
        step.operands[1] = object_operand(&creator->params[1], true, step.object);
        append_step(builder, step);
        return step.object;
    }
    refuse(builder, text("the descriptors that %s fills cannot be made again", attribute));
    return NO_OBJECT;
}

/* Only those that the job's call filled were recorded. Those after the one that matters are left out. */
static void copy_filled_array(struct builder *builder, struct step *step, unsigned index, struct value value,
                              struct owner owner) {
    struct operand *capacity = &step->operands[step->function->capacity], *operand = &step->operands[index];
    size_t own = 0;
    while (owner.source && own < value.count && (uint64_t)value_int(value, own) != owner.source->handle)
        own++;
    if (owner.source || capacity->values[0] > MOST_RESULTS)
        record_operand_value(capacity, 0, owner.source ? (int64_t)own + 1 : MOST_RESULTS);
    *operand = new_operand(OPERAND_OBJECTS, value.type, true, value.address ? (size_t)bounded(capacity->values[0]) : 0);
    operand->absent = operand->was_absent = !value.address;
    for (size_t i = 0; i < operand->count && !builder->refusal; i++)
        record_operand_value(operand, i,
                             owner.source && i == own ? owner.index : empty_backend_descriptor(builder, step));
}

// NOLINTNEXTLINE(misc-no-recursion)
static void copy_objects(struct builder *builder, struct step *step, unsigned index, const struct call *call,
                         unsigned source, struct owner owner) {
    const struct api_param *param = &step->function->params[index];
    struct value value = call_value(call, source);
    const struct api_param *type = param->base == API_OBJ ? param : value.type;
    bool changes = step->function->changes >> index & 1, is_target = call == builder->plan->call;
    struct operand *operand = &step->operands[index];
    *operand = new_operand(OPERAND_OBJECTS, type, param->shape != API_BY_VALUE, value.bytes ? value.count : 0);
    operand->absent = operand->was_absent = operand->by_pointer && !value.address;
    if (value.truncated || (!value.bytes && value.address))
        refuse(builder, text("not all of %s was recorded", operand_name(step, index)));
    for (size_t i = 0; i < operand->count && !builder->refusal; i++) {
        uint64_t handle = (uint64_t)value_int(value, i);
        int object = NO_OBJECT;
        if (changes && !is_target)
            object = owner.source && handle == owner.source->handle
                         ? owner.index
                         : object_for(builder, NULL, type, param->name, true);
        else if (handle && !same_text(type->type_name, "CUstream"))
            object = object_for(builder, call_object_at(call, source, i), type, operand_name(step, index),
                                changes && function_is(step->function, WHOLE_SETTERS));
        record_operand_value(operand, i, object);
        if (is_target && (param->flags & API_SETS))
            step->object = object;
    }
}

/* The recorded parameter that corresponds, or API_NONE if the trace's table describes it otherwise. */
static unsigned source_of(const struct call *call, const struct api_param *param, unsigned index) {
    const struct api_function *recorded = call->function;
    if (index >= recorded->param_count || !same_text(recorded->params[index].name, param->name))
        index = api_param_index(recorded, param->name);
    const struct api_param *other = index == API_NONE ? NULL : &recorded->params[index];
    return other && other->base == param->base && other->shape == param->shape && other->size == param->size ? index
                                                                                                             : API_NONE;
}

// NOLINTNEXTLINE(misc-no-recursion)
static struct step copy_call(struct builder *builder, const struct call *call, struct owner owner) {
    const struct api_function *function = runnable_function(builder, call);
    if (!function)
        return (struct step){0};
    struct step step = new_step(function, owner.index);
    step.failed = call_failed(call);
    if (function_is(function, "*SetAttribute") && function->key != API_NONE)
        step.attribute =
            enum_short_name(function->params[function->key].type_name, arg(call, function->params[function->key].name));
    for (unsigned i = 0; i < function->param_count && !builder->refusal; i++) {
        const struct api_param *param = &function->params[i];
        unsigned source = source_of(call, param, i);
        builder->argument = call == builder->plan->call ? i : builder->argument;
        if (param->flags & API_CREATES) {
            if (call == builder->plan->call)
                step.object = declare_object(builder, NULL, param->type_name, param->name);
            step.operands[i] = object_operand(param, true, step.object);
            step.operands[i].absent = step.operands[i].was_absent = !arg_address(call, param->name);
        } else if (source == API_NONE) {
            refuse(builder, text("the trace describes %s of %s unlike this gpushim", param->name, function->name));
        } else if (call_value(call, source).type->base != API_OBJ ||
                   (param->flags & (API_OUT | API_FILLS)) == API_OUT) {
            copy_operand(builder, &step, i, call, source);
        } else if (param->flags & API_OUT) {
            copy_filled_array(builder, &step, i, call_value(call, source), owner);
        } else {
            copy_objects(builder, &step, i, call, source, owner);
        }
    }
    return step;
}

/* ---- Objects ---- */

/* Every call runs on the default stream. Setting one still matters if it discards the handle's workspace. */
static bool step_counts(const struct object *object, const struct call *step, bool overwritten) {
    const struct call *whole = object_step(object, WHOLE_SETTERS), *workspace = object_step(object, "*SetWorkspace");
    if (call_is(step, "cudnnSetStream cublasSetStream"))
        return workspace && workspace < step;
    if (call_is(step, WHOLE_SETTERS))
        return !overwritten && (!whole || step >= whole);
    return call_succeeded(step) || step == object_failed_step(object);
}

/* So that the search can transpose a matrix that the job left as it was. */
static void add_default_transposes(struct builder *builder, const struct object *source, int object) {
    static const struct api_param operation = {.base = API_ENUM, .size = 4, .type_name = "cublasOperation_t"};
    static const char *const names[] = {"CUBLASLT_MATMUL_DESC_TRANSA", "CUBLASLT_MATMUL_DESC_TRANSB"};
    const struct api_function *setter = api_find(builtin_api(), "cublasLtMatmulDescSetAttribute");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int64_t key;
        if (object_attribute_step(source, names[i]) || !enum_value(setter->params[1].type_name, names[i], &key))
            continue;
        struct step step = new_step(setter, object);
        step.optional = true;
        step.attribute = enum_short_name(setter->params[1].type_name, key);
        step.operands[0] = object_operand(&setter->params[0], false, object);
        step.operands[1] = number_operand(&setter->params[1], false, key);
        step.operands[2] = number_operand(&operation, true, 0);
        step.operands[3] = number_operand(&setter->params[3], false, operation.size);
        append_step(builder, step);
    }
}

static void create_lost_object(struct builder *builder, int object, const char *name, bool is_whole) {
    const struct api_function *creator = plain_creator(builder->plan->objects[object].type_name);
    if (!creator || !(is_whole || (creator->flags & API_BOUND))) {
        refuse(builder, text("how %s was made is not in the trace", name));
        return;
    }
    /* cuBLASLt accepts a cuBLAS handle, of which it uses no setting. */
    if (!is_whole && creator->family != API_CUBLASLT)
        plan_add_caveat(builder->plan, text("%s was not a live handle that the trace knows, and is new here", name));
    struct step step = new_step(creator, object);
    step.operands[0] = object_operand(creator->params, true, object);
    append_step(builder, step);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int object_for(struct builder *builder, const struct object *source, const struct api_param *type,
                      const char *name, bool overwritten) {
    for (size_t i = 0; source && i < builder->plan->object_count; i++)
        if (builder->sources[i] == source)
            return (int)i;
    int object = declare_object(builder, source, type->type_name, name);
    if (object == NO_OBJECT || (builder->depth == DEEPEST_OBJECT && !refuse(builder, "its descriptors nest too deep")))
        return NO_OBJECT;
    if (matches("Adesc Bdesc", name)) /* one layout may serve square matrices, but a change affects them differently */
        builder->sources[object] = NULL;
    if (!object_creation(source))
        create_lost_object(builder, object, name, overwritten || object_step(source, WHOLE_SETTERS));
    /* What its steps name is made first, so that the steps of one object stand together. */
    struct step *steps = arena_allocate(&scratch, (source ? source->step_count : 0) * sizeof *steps);
    size_t count = 0;
    builder->depth++;
    for (size_t i = 0; source && i < source->step_count && !builder->refusal; i++)
        if (step_counts(source, &source->steps[i], overwritten) &&
            !call_is_same(&source->steps[i], builder->plan->call))
            steps[count++] = copy_call(builder, &source->steps[i], (struct owner){object, source});
    builder->depth--;
    for (size_t i = 0; i < count; i++)
        append_step(builder, steps[i]);
    if (same_text(type->type_name, "cublasLtMatmulDesc_t"))
        add_default_transposes(builder, source, object);
    return object;
}

/* A handle that the job could not make for want of any GPU is worth trying without one. */
static bool needs_gpu(const struct plan *plan) {
    for (const struct step *step = plan->steps; step < plan_target(plan); step++)
        if (step->function->flags & API_BOUND)
            return true;
    return (plan_target(plan)->function->flags & API_BOUND) && call_device(plan->call);
}

struct plan *plan_rebuild(const struct call *call, const char **reason) {
    struct plan *plan = arena_allocate(&scratch, sizeof *plan);
    struct builder builder = {.plan = plan};
    *plan = (struct plan){.call = call,
                          .steps = arena_allocate(&scratch, MOST_STEPS * sizeof *plan->steps),
                          .objects = arena_allocate(&scratch, MOST_OBJECTS * sizeof *plan->objects),
                          .buffers = arena_allocate(&scratch, MOST_BUFFERS * sizeof *plan->buffers),
                          .device = (int)larger(call_current_device(call), 0)};
    if (call->function->family == API_CUDA && !call_is(call, "cuInit")) {
        struct step start = new_step(api_find(builtin_api(), "cuInit"), NO_OBJECT);
        start.operands[0] = number_operand(start.function->params, false, 0);
        append_step(&builder, start);
    }
    append_step(&builder, copy_call(&builder, call, (struct owner){NO_OBJECT, NULL}));
    for (size_t i = 0; i < plan->step_count; i++)
        if (plan->steps[i].function->family != call->function->family)
            refuse(&builder, "its descriptors were made by another library");
    if ((*reason = builder.refusal))
        return NULL;
    plan->needs_gpu = needs_gpu(plan);
    return plan;
}
