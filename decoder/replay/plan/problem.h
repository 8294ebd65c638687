/* A plan with the meaning of its values: enough to size its buffers, and to keep it consistent when one changes. */
#pragma once

#include "decoder/replay/plan/matrices.h"
#include "decoder/replay/plan/tensors.h"

struct problem {
    struct plan *plan;
    struct tensors tensors;
    struct products products;
    const char *recorded_scale; /* the type of alpha and beta */
};

/* Returns NULL and sets `*reason` if the call cannot be rebuilt. */
struct problem *problem_rebuild(const struct call *call, const char **reason);
/* Derives what depends on the values that were changed. Returns false if there is no such call. */
bool problem_settle(struct problem *problem);

/* Why the call, as it stands, must not be sent to a GPU; or NULL. */
const char *problem_hazard(const struct problem *problem);

/* ---- The parts ---- */

/* Returns NULL, or why the size of a buffer cannot be told. */
const char *size_buffers(struct problem *problem);
/* The operand that gives the size in bytes of a buffer such as a workspace, or NULL. */
struct operand *size_operand_of(const struct step *step, unsigned buffer_index);
/* Turns the recorded bytes of each factor into numbers. Called once. */
void factors_decode(struct problem *problem);
/* Where a change of types has changed the type of the factors, makes them 1. A beta of 0 stays 0. */
void factors_settle(struct problem *problem);
