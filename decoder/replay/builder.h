/* Shared by the two halves of plan_rebuild(): rebuild.c makes the objects, and operands.c the other arguments. */
#pragma once

#include "decoder/replay/plan.h"

enum { MOST_STEPS = 8192, MOST_OBJECTS = 1024, MOST_BUFFERS = 256 };

struct builder {
    struct plan *plan;
    const struct object *sources[MOST_OBJECTS]; /* what each of the plan's objects copies; NULL if it is not shared */
    unsigned argument;                          /* of the failing call, whose objects are being made */
    unsigned depth;
    const char *refusal; /* the first reason why there can be no plan */
};

/* Returns false. */
bool refuse(struct builder *builder, const char *reason);
/* `wish` in lower case if it is all capitals, and numbered if it is taken. */
const char *unique_name(const struct plan *plan, const char *wish);

/* With `count` values that are all 0. */
struct operand new_operand(enum operand_kind kind, const struct api_param *type, bool by_pointer, size_t count);
void record_operand_value(struct operand *operand, size_t element, int64_t value);

/* Fills in operand `index` of a step from parameter `source` of the recorded call, unless it names objects. */
bool copy_operand(struct builder *builder, struct step *step, unsigned index, const struct call *call, unsigned source);
