/* The machine's code between the job and the wrapper; each machine has a folder. The loader hands out a *thunk*, which
 * names its slot and jumps to the slot's *entry*. No code is written at run time. */
#pragma once

#include "shim/library/slots.h"

#define THUNK_SIZE 16

#ifndef __ASSEMBLER__
#pragma GCC visibility push(hidden)
extern const char thunks[];
/* The entry that serves any call. It saves the arguments as a frame (common/api/abi.h) and calls wrap_call(). */
void enter_wrapper(void);
#pragma GCC visibility pop

static inline uintptr_t thunk_of(const struct slot *slot) {
    return (uintptr_t)thunks + (size_t)(slot - slots) * THUNK_SIZE;
}

static inline const struct slot *slot_of_thunk(uintptr_t thunk) {
    size_t index = (thunk - (uintptr_t)thunks) / THUNK_SIZE;
    return index < SLOT_COUNT && slots[index].library ? &slots[index] : NULL;
}

/* What a logged call needs besides its record. */
enum quick_kind {
    QUICK_NONE,
    QUICK_PLAIN,
    QUICK_LAUNCH,            /* or another call that goes into the launch log */
    QUICK_CONFIGURED_LAUNCH, /* reads its configuration through a pointer */
    QUICK_COMPUTATION,
    QUICK_SETTER,
    QUICK_ATTRIBUTE_SETTER, /* reads its values through a pointer */
    QUICK_LINKER,           /* sets an object to refer to another, as a handle to its stream */
    QUICK_CREATOR,          /* of a descriptor */
    QUICK_DERIVER,          /* creates an object from another, as a kernel from its module */
    QUICK_DESTROYER,
};

/* Quicker entries, for functions whose parameters are all integer words. NULL if there is none that fits. */
entry_point counted_entry(unsigned param_count);
entry_point transparent_entry(unsigned stack_words);
entry_point quick_entry(const struct slot *slot);
#endif
