/* The state of descriptors, handles, modules and kernels. An object is kept as the calls that made it what it is, so
 * it can be shown, checked and rebuilt without the shim knowing what any of them mean. */
#pragma once

#include "common/record.h"

struct object;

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

enum { MAX_LINKS = 128 };

struct links {
    uint16_t count;
    struct object_link list[MAX_LINKS];
};

/* Finds the objects that the `params` of a call name. Without the objects lock their ids may be stale. */
void objects_find_links(struct links *links, const struct record *record, const struct api_function *function,
                        uint64_t params);

/* Needs the objects lock, and is only for objects that no setter overwrites. NULL if there is none. */
const struct object_step *object_first_step(const struct object *object);
