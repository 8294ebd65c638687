/* Shared by the parts of plan_rebuild(): rebuild.c for objects, steps.c for calls and operands.c for arguments. */
#pragma once

#include "decoder/replay/plan/plan.h"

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
struct operand object_operand(const struct api_param *type, bool by_pointer, int object);
struct operand number_operand(const struct api_param *type, bool by_pointer, int64_t value);
struct step new_step(const struct api_function *function, int object);
void append_step(struct builder *builder, struct step step);
int declare_object(struct builder *builder, const struct object *source, const char *type, const char *name);

/* The plan's copy of an object, with its steps appended if it is new. `source` is NULL if the trace lacks it.
 * `overwritten` says that the call is about to set all of it. */
int object_for(struct builder *builder, const struct object *source, const struct api_param *type, const char *name,
               bool overwritten);

/* The object that a step is part of. Any other that the step changes is made empty. */
struct owner {
    int index;
    const struct object *source;
};

/* Appends the steps of the objects that the call names, but not the step that it returns. */
struct step copy_call(struct builder *builder, const struct call *call, struct owner owner);

/* Fills in operand `index` of a step from parameter `source` of the recorded call, unless it names objects. */
bool copy_operand(struct builder *builder, struct step *step, unsigned index, const struct call *call, unsigned source);
