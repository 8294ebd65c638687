/* Reads a function's line of the API table once, to decide which way through the wrapper its calls take. */
#pragma once

#include "shim/slots.h"

/* A slot whose calls take the general way. */
struct slot route_describe(struct library *library, const struct api_function *function, uintptr_t real);

/* Called at the slot's first call. Gives it the quickest way that does all that the function needs. */
void route_choose(struct slot *slot);
