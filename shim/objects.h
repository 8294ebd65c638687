/* The state of descriptors, handles, modules and kernels. An object is kept as the calls that made it what it is, so
 * it can be shown, checked and rebuilt without the shim knowing what any of them mean. */
#pragma once

#include "common/note.h"
#include "common/record.h"

bool objects_start(void);

/* Applies a returned call that creates, sets, fills or destroys objects. */
void objects_apply(const struct record *record, const struct api_function *function, uint64_t start);

/* The same in two halves, for a setter whose only object is its first parameter. The first half comes before the real
 * call, so that the object's memory is fetched meanwhile. Its result may be NULL or stale; the second half checks. */
struct object *objects_foresee(uint64_t handle, uint32_t kind);
void objects_apply_setter(struct object *foreseen, const struct record *record, const struct api_function *function,
                          uint64_t start);

/* The variety of the first object that a call names, or 0. */
uint32_t objects_variety(const struct record *record, const struct api_function *function);

/* The function that made a kernel, or NULL unless it and the module that it came from are known to be loaded. */
const struct api_function *objects_live_kernel_maker(uint64_t handle);

enum { SNAPSHOT_OBJECTS = 256 };

/* Copies of objects in an incident's notes, each made once. Start it zeroed, with `notes` set. */
struct snapshot {
    struct note_writer *notes;
    uint64_t digest; /* of their contents, but not their addresses */
    size_t count, written;
    uint32_t ids[SNAPSHOT_OBJECTS];
};

/* Writes a note of `kind` for a call. */
void note_call(struct note_writer *notes, const char *kind, const struct record *record, uint64_t start);

/* The same, and "object" notes for all that the call names, directly or not. */
void snapshot_call(struct snapshot *snapshot, const char *kind, const struct record *record, uint64_t start);

/* Writes a "context" note for the creation of each context that is still alive. */
void snapshot_contexts(struct snapshot *snapshot);

/* Writes an "image" note for each module in the snapshot whose image was left unread when it loaded. */
void snapshot_images(struct snapshot *snapshot);
