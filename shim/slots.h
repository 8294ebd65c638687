/* Slots: one for each wrapped function of each loaded copy of a library. Slot i is entered through thunk i. */
#pragma once

#define SLOT_COUNT 8192
#define THUNK_SIZE 16

#ifndef __ASSEMBLER__
#include "common/api.h"

struct library;

enum slot_path { PATH_UNUSED, PATH_QUIET, PATH_GENERAL };

struct slot {
    uintptr_t real;
    const struct api_function *function;
    struct library *library; /* NULL when the slot is free */
    uint16_t function_id, library_id;
    uint8_t path; /* enum slot_path */
};

#pragma GCC visibility push(hidden)
extern struct slot slots[SLOT_COUNT];
extern const char thunks[];
#pragma GCC visibility pop

static inline uintptr_t slot_wrapper(const struct slot *slot) {
    return (uintptr_t)thunks + (size_t)(slot - slots) * THUNK_SIZE;
}

enum slot_path slot_path_for(const struct api_function *function);

/* These two change the table, and need the attach lock. slot_claim() returns NULL when none is free. */
struct slot *slot_claim(struct library *library, const struct api_function *function, uintptr_t real);
void slots_release(const struct library *library);

/* The slot for a function's own address, or NULL. Of several names for one address it prefers `name`'s. */
const struct slot *slot_of_real(uintptr_t real, const char *name);
const struct slot *slot_of_wrapper(uintptr_t wrapper);
#endif
