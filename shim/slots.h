/* Slots: one for each wrapped function of each loaded copy of a library. Slot i is entered through thunk i. */
#pragma once

#define SLOT_COUNT 8192
#define THUNK_SIZE 16
/* What thunks.S knows of the structs. */
#define SLOT_SIZE 64
#define SLOT_REAL 0
#define SLOT_ENTRY 8
#define SLOT_FORWARDER 16
#define THREAD_DEPTH 8
#define THREAD_LEVELS 64
#define LEVEL_SHIFT 5
#define LEVEL_SLOT 16

#ifndef __ASSEMBLER__
#include "common/api.h"

struct library;

enum slot_path {
    PATH_UNUSED,
    PATH_QUIET,  /* counted, and recorded only if it fails */
    PATH_SETTER, /* logged, with nothing to do but copy values into the record and the descriptor's state */
    PATH_PLAIN,  /* logged, with no part in the job's state but its objects and the recent calls */
    PATH_GENERAL,
};

/* One cache line, with all that the quick paths need. */
struct slot {
    _Alignas(SLOT_SIZE) uintptr_t real;
    void (*entry)(void);          /* where its thunk goes on x86-64: one of those below */
    const struct slot *forwarder; /* the same function in another file, once that has been seen to call this one */
    const struct api_function *function;
    struct library *library; /* NULL when the slot is free */
    uint64_t record_start;   /* the first eight bytes of its records, at depth 0 */
    uint32_t subject_kind;   /* of its first parameter, if that is an object */
    uint32_t wide;           /* bit i: parameter i takes eight bytes of a record, not four */
    uint16_t function_id, function_flags;
    uint8_t stack_words;
    bool in_order : 1;     /* parameter i is integer word i of the call, so `wide` describes the whole record */
    bool has_pointees : 1; /* other than those that are read only after a failure */
    bool changes_objects : 1;
    uint8_t path; /* enum slot_path */
};

#pragma GCC visibility push(hidden)
extern struct slot slots[SLOT_COUNT];
extern const char thunks[];
void enter_wrapper(void), enter_forwarded(void);
/* By the number of words on the stack. */
void enter_quiet_0(void), enter_quiet_1(void), enter_quiet_2(void), enter_quiet_3(void), enter_quiet_4(void),
    enter_quiet_5(void), enter_quiet_6(void);
#pragma GCC visibility pop

static inline uintptr_t slot_wrapper(const struct slot *slot) {
    return (uintptr_t)thunks + (size_t)(slot - slots) * THUNK_SIZE;
}

/* Called at the slot's first call. */
void slot_choose_path(struct slot *slot);
/* From now on, a call that comes straight from `forwarder` goes to the real function by a shorter way. */
void slot_note_forwarder(struct slot *slot, const struct slot *forwarder);

/* These two change the table, and need the attach lock. slot_claim() returns NULL when none is free. */
struct slot *slot_claim(struct library *library, const struct api_function *function, uintptr_t real);
void slots_release(const struct library *library);

/* The slot for a function's own address, or NULL. Of several names for one address it prefers `name`'s. */
const struct slot *slot_of_real(uintptr_t real, const char *name);
const struct slot *slot_of_wrapper(uintptr_t wrapper);
#endif
