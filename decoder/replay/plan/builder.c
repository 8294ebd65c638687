#include "decoder/replay/plan/builder.h"

#include <ctype.h>

bool refuse(struct builder *builder, const char *reason) {
    builder->refusal = builder->refusal ? builder->refusal : reason;
    return false;
}

static bool name_is_taken(const struct plan *plan, const char *name) {
    bool taken = false;
    for (size_t i = 0; i < plan->object_count; i++)
        taken |= same_text(plan->objects[i].name, name);
    for (size_t i = 0; i < plan->buffer_count; i++)
        taken |= same_text(plan->buffers[i].name, name);
    return taken;
}

const char *unique_name(const struct plan *plan, const char *wish) {
    char *stem = text("%s", isalpha((unsigned char)*wish) ? wish : "object");
    if (strlen(stem) > 1 && !strpbrk(stem, "abcdefghijklmnopqrstuvwxyz"))
        for (char *at = stem; *at; at++)
            *at = (char)tolower((unsigned char)*at);
    const char *name = stem;
    for (unsigned number = 2; name_is_taken(plan, name); number++)
        name = text("%s_%u", stem, number);
    return name;
}

struct operand new_operand(enum operand_kind kind, const struct api_param *type, bool by_pointer, size_t count) {
    size_t room = max_u64(count, MOST_AXES) * sizeof(int64_t);
    return (struct operand){.kind = kind,
                            .type = type,
                            .by_pointer = by_pointer,
                            .values = arena_allocate(&scratch, room),
                            .recorded = arena_allocate(&scratch, room),
                            .count = count,
                            .recorded_count = count};
}

void record_operand_value(struct operand *operand, size_t element, int64_t value) {
    operand->values[element] = operand->recorded[element] = value;
}

struct step new_step(const struct api_function *function, int object) {
    return (struct step){.function = function,
                         .operands = arena_allocate(&scratch, function->param_count * sizeof(struct operand)),
                         .object = object};
}

void append_step(struct builder *builder, struct step step) {
    struct plan *plan = builder->plan;
    if (plan->step_count == MOST_STEPS)
        refuse(builder, "it needs too many calls before it");
    else if (!builder->refusal)
        plan->steps[plan->step_count++] = step;
}

struct operand object_operand(const struct api_param *type, bool by_pointer, int object) {
    struct operand operand = new_operand(OPERAND_OBJECTS, type, by_pointer, 1);
    record_operand_value(&operand, 0, object);
    return operand;
}

struct operand number_operand(const struct api_param *type, bool by_pointer, int64_t value) {
    struct operand operand = new_operand(OPERAND_NUMBERS, type, by_pointer, 1);
    record_operand_value(&operand, 0, value);
    return operand;
}

int declare_object(struct builder *builder, const struct object *source, const char *type, const char *name) {
    struct plan *plan = builder->plan;
    if (plan->object_count == MOST_OBJECTS) {
        refuse(builder, "it has too many descriptors");
        return NO_OBJECT;
    }
    const char *backend_type = object_backend_type(source), *last_word = strrchr(name, '_');
    bool is_tensor = same_text(backend_type, "TENSOR"); /* of which there are several, told apart by role */
    if (last_word && (is_tensor || !*backend_type))
        name = last_word + 1;
    else if (*backend_type)
        name = backend_type;
    builder->sources[plan->object_count] = source;
    plan->objects[plan->object_count] =
        (struct plan_object){unique_name(plan, name), type, backend_type, builder->argument};
    return (int)plan->object_count++;
}
