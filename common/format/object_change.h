/* What a call does to the objects that it names. The shim's store and the decoder's tracker both go by this. */
#pragma once

#include "common/format/record.h"

enum change_kind {
    CHANGE_CREATE,       /* a new object with this call as its first step, in place of any with the same handle */
    CHANGE_SET,          /* one more step; an object that is not known starts with it */
    CHANGE_SET_IF_KNOWN, /* a failed setter: it may have written, but its handle may be nonsense */
    CHANGE_DESTROY,
};

struct object_change {
    enum change_kind kind;
    uint64_t handle; /* never 0 */
    uint32_t object_kind;
};

struct object_changes {
    const struct record *record;
    const struct api_function *function;
    uint64_t params_left;
    struct handle_list handles_left;
    enum change_kind kind;
};

/* For a call that has returned. */
static inline struct object_changes object_changes_of(const struct record *record,
                                                      const struct api_function *function) {
    return (struct object_changes){.record = record, .function = function, .params_left = function->changes};
}

/* Returns false when there are no more. */
bool object_changes_next(struct object_changes *changes, struct object_change *change);

/* The parameters whose objects the new step links to: those that the call names and leaves alone. */
static inline uint64_t linked_params(const struct api_function *function) {
    return function->objects & ~function->changes;
}
