#include "shim/attach/route.h"

#include "shim/call/entries.h"
#include "shim/call/logged.h"
#include "shim/library/library.h"
#include "shim/os/settings.h"
#include "shim/track/launch_log.h"

/* ---- What the quick entries need to know ---- */

/* A place that is too far into the record reads as none. */
static uint8_t place_of(const struct api_function *function, unsigned index) {
    return index != API_NONE && function->params[index].offset <= UINT8_MAX ? (uint8_t)function->params[index].offset
                                                                            : 0;
}

static bool is_in_order(const struct api_function *function) {
    unsigned count = function->param_count;
    for (unsigned i = 0; i < count; i++)
        if (function->params[i].width > sizeof(uint64_t) ||
            function->params[i].word != (i < ABI_INT_WORDS ? ABI_FIRST_INT + i : ABI_FIRST_STACK + i - ABI_INT_WORDS))
            return false;
    return count <= SLOT_MOST_WORDS && function->stack_words == (count > ABI_INT_WORDS ? count - ABI_INT_WORDS : 0);
}

static uint64_t followed_pointers(const struct api_function *function) {
    uint64_t followed = 0;
    for (uint64_t rest = function->pointees; rest;) {
        unsigned index = take_bit(&rest);
        if (function->params[index].base != API_SCALAR && !(function->params[index].flags & API_IF_FAILED))
            followed |= 1ULL << index;
    }
    return followed;
}

/* Has no place unless there is just one, which the library itself touches, and whose length is passed whole. */
static struct slot_pointee only_pointee(const struct api_function *function, uint64_t followed) {
    unsigned index = followed ? take_bit(&followed) : API_NONE;
    const struct api_param *param = index == API_NONE || followed ? NULL : &function->params[index];
    if (!param || !(param->flags & API_DIRECT) || param->passing == API_BY_VALUE || function->capacity != API_NONE)
        return (struct slot_pointee){0};
    const struct api_param *length = param->passing == API_ARRAY ? &function->params[param->length_param] : NULL;
    if (length && (length->passing != API_BY_VALUE || length->size != sizeof(uint64_t) || param->length_add))
        return (struct slot_pointee){0};
    return (struct slot_pointee){.param = (uint8_t)index,
                                 .place = place_of(function, index),
                                 .count_place = place_of(function, param->length_param),
                                 .type_place = param->base == API_ATTR ? place_of(function, function->element) : 0,
                                 .element_size = param->size};
}

/* ---- Choosing ---- */

/* Whether its two parameters are the object that it changes, and one other. */
static bool joins_two(const struct api_function *function) {
    return function->changes == 1 && function->objects == 3 && function->param_count == 2;
}

static enum quick_kind kind_of_creation(const struct slot *slot) {
    const struct api_function *function = slot->function;
    if (slot->followed != function->changes || !slot->pointee.place || slot->pointee.count_place)
        return QUICK_NONE;
    if (joins_two(function))
        return QUICK_DERIVER;
    /* The driver's objects are lasting ones, which only objects_apply() makes. */
    return function->objects == function->changes && function->family != API_CUDA ? QUICK_CREATOR : QUICK_NONE;
}

static enum quick_kind kind_of_setter(const struct slot *slot) {
    const struct api_function *function = slot->function;
    if (!slot->followed && function->objects == 1)
        return QUICK_SETTER;
    if (!slot->followed)
        return joins_two(function) ? QUICK_LINKER : QUICK_NONE;
    bool reads_values = slot->pointee.count_place && !(function->params[slot->pointee.param].flags & API_OUT);
    /* Backend attributes may be objects too, but the entry looks at their type in each call. */
    uint64_t objects = slot->pointee.type_place ? function->objects & ~slot->followed : function->objects;
    return reads_values && objects == 1 ? QUICK_ATTRIBUTE_SETTER : QUICK_NONE;
}

static enum quick_kind kind_of_change(const struct slot *slot) {
    const struct api_function *function = slot->function;
    uint64_t others = function->changes;
    unsigned index = take_bit(&others), flags = function->params[index].flags;
    bool has_odd_key = function->key != API_NONE && function->params[function->key].size != sizeof(uint32_t);
    if (others || has_odd_key || slot->queue.kind || (function->flags & ~(API_INSTANT | API_PROBES)))
        return QUICK_NONE;
    if (flags & API_CREATES)
        return kind_of_creation(slot);
    if (index == 0 && (flags & API_SETS))
        return kind_of_setter(slot);
    return index == 0 && (flags & API_DESTROYS) && !slot->followed ? QUICK_DESTROYER : QUICK_NONE;
}

static enum quick_kind kind_of(const struct slot *slot) {
    const struct api_function *function = slot->function;
    if (function->changes)
        return kind_of_change(slot);
    if (function->flags == API_LAUNCH && slot->followed)
        return slot->pointee.place && !slot->pointee.count_place ? QUICK_CONFIGURED_LAUNCH : QUICK_NONE;
    if (slot->followed)
        return QUICK_NONE;
    if (slot->queue.kind)
        return QUICK_LAUNCH;
    return function->flags & API_COMPUTES ? QUICK_COMPUTATION : QUICK_PLAIN;
}

static bool takes_floats(const struct api_function *function) {
    for (unsigned i = 0; i < function->param_count; i++)
        if (function->params[i].word < ABI_FIRST_INT)
            return true;
    return false;
}

enum { QUICK_FLAGS = API_PROBES | API_INSTANT | API_BOUND | API_LAUNCH | API_COMPUTES };

static entry_point quicker_entry(const struct slot *slot) {
    const struct api_function *function = slot->function;
    if (api_libraries[function->family].is_transparent)
        return takes_floats(function) ? NULL : transparent_entry(function->stack_words);
    if (!slot->in_order || slot->always_examined)
        return NULL;
    if (slot->policy <= POLICY_COUNTED)
        return counted_entry(function->param_count);
    if (function->flags & ~QUICK_FLAGS)
        return NULL;
    return quick_entry(slot);
}

struct slot route_describe(struct library *library, const struct api_function *function, uintptr_t real) {
    struct slot slot = {.real = real,
                        .entry = enter_wrapper,
                        .function_flags = function->flags,
                        .key_place = place_of(function, function->key),
                        .stack_words = function->stack_words,
                        .function = function,
                        .library = library,
                        .followed = followed_pointers(function),
                        .policy = policy_of(function),
                        .always_examined = (function->flags & API_LANDMARK) || function->results != API_NONE,
                        .in_order = is_in_order(function)};
    struct record head = {.size = function->fixed_size,
                          .function = function->id,
                          .library = library->id,
                          .flags = is_timed(&slot) ? RECORD_TIMED : 0};
    memcpy(&slot.record_start, &head, sizeof slot.record_start);
    slot.subject_kind = function->changes ? function->params[__builtin_ctzll(function->changes)].kind : 0;
    slot.pointee = only_pointee(function, slot.followed);
    slot.queue = launch_log_role(function);
    for (unsigned i = 0; i < SLOT_MOST_WORDS && slot.in_order; i++)
        slot.places[i] = i < function->param_count ? place_of(function, i) : (uint8_t)function->fixed_size;
    slot.quick_kind = kind_of(&slot);
    slot.usual_entry = quicker_entry(&slot) ?: enter_wrapper;
    if (slot.policy == POLICY_DORMANT)
        slot.entry = (entry_point)real;
    return slot;
}
