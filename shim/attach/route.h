/* Reads a function's line of the API table once, to decide which way through the wrapper its calls take. */
#pragma once

#include "shim/library/slots.h"

/* A slot that has the quickest entry which does all that the function needs, for the calls after its first. */
struct slot route_describe(struct library *library, const struct api_function *function, uintptr_t real);
