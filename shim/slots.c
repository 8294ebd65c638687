#include "shim/slots.h"

#include "common/abi.h"
#include "shim/library.h"
#include "shim/process.h"
#include "shim/recent.h"
#include "shim/thread.h"

enum { BUCKETS = 4096 };

struct slot slots[SLOT_COUNT];

/* Chains of slots by real address, as index + 1. Readers take no lock. */
static uint16_t buckets[BUCKETS], next_in_bucket[SLOT_COUNT];
static size_t first_maybe_free;

static uint16_t *bucket_of(uintptr_t real) {
    return &buckets[hash_word(0, real) % BUCKETS];
}

_Static_assert(sizeof(struct slot) == SLOT_SIZE && offsetof(struct slot, real) == SLOT_REAL &&
                   offsetof(struct slot, entry) == SLOT_ENTRY && offsetof(struct slot, forwarder) == SLOT_FORWARDER,
               "thunks.S reads these");
_Static_assert(offsetof(struct thread, depth) == THREAD_DEPTH && offsetof(struct thread, levels) == THREAD_LEVELS &&
                   sizeof(struct level) == 1 << LEVEL_SHIFT && offsetof(struct level, slot) == LEVEL_SLOT,
               "thunks.S reads these");

static enum slot_path path_for(const struct slot *slot) {
    const struct api_function *function = slot->function;
    if ((function->flags & ~API_POLLS) == API_QUIET && !function->changes && !settings.record_all)
        return PATH_QUIET;
    bool sets_first = function->changes == 1 && function->objects == 1 && (function->params[0].flags & API_SETS);
    if (function->flags == API_INSTANT && sets_first && !function->pointees)
        return PATH_SETTER;
    bool special = (function->flags & ~(API_INSTANT | API_BOUND | RECENT_ROLES)) || function->results != API_NONE;
    return special ? PATH_GENERAL : PATH_PLAIN;
}

void slot_choose_path(struct slot *slot) {
    enum slot_path path = path_for(slot);
    static void (*const quiet_entries[])(void) = {enter_quiet_0, enter_quiet_1, enter_quiet_2, enter_quiet_3,
                                                  enter_quiet_4, enter_quiet_5, enter_quiet_6};
    if (path == PATH_QUIET && slot->in_order && slot->stack_words < COUNT_OF(quiet_entries))
        __atomic_store_n(&slot->entry, quiet_entries[slot->stack_words], __ATOMIC_RELAXED);
    __atomic_store_n(&slot->path, path, __ATOMIC_RELAXED);
}

void slot_note_forwarder(struct slot *slot, const struct slot *forwarder) {
    if (__atomic_load_n(&slot->forwarder, __ATOMIC_RELAXED) == forwarder)
        return;
    __atomic_store_n(&slot->forwarder, forwarder, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->entry, enter_forwarded, __ATOMIC_RELEASE);
}

static struct slot slot_for(struct library *library, const struct api_function *function, uintptr_t real) {
    struct slot slot = {.real = real,
                        .entry = enter_wrapper,
                        .function = function,
                        .library = library,
                        .function_id = function->id,
                        .function_flags = function->flags,
                        .changes_objects = function->changes != 0,
                        .stack_words = function->stack_words};
    struct record head = {.size = function->fixed_size, .function = function->id, .library = library->id};
    memcpy(&slot.record_start, &head, sizeof slot.record_start);
    slot.subject_kind = function->param_count ? function->params[0].kind : 0;
    slot.in_order =
        function->param_count <= 8 * sizeof slot.wide &&
        function->stack_words == (function->param_count > ABI_INT_WORDS ? function->param_count - ABI_INT_WORDS : 0);
    for (unsigned i = 0; i < function->param_count; i++) {
        slot.in_order &=
            function->params[i].word == (i < ABI_INT_WORDS ? ABI_FIRST_INT + i : ABI_FIRST_STACK + i - ABI_INT_WORDS);
        slot.has_pointees |= (function->pointees >> i & 1) && function->params[i].base != API_SCALAR &&
                             !(function->params[i].flags & API_IF_FAILED);
        slot.wide |= (uint32_t)((uint64_t)(function->params[i].width == 8) << i);
    }
    return slot;
}

struct slot *slot_claim(struct library *library, const struct api_function *function, uintptr_t real) {
    while (first_maybe_free < SLOT_COUNT && slots[first_maybe_free].library)
        first_maybe_free++;
    if (first_maybe_free == SLOT_COUNT)
        return NULL;
    size_t index = first_maybe_free;
    slots[index] = slot_for(library, function, real);
    __atomic_store_n(&next_in_bucket[index], *bucket_of(real), __ATOMIC_RELAXED);
    __atomic_store_n(bucket_of(real), (uint16_t)(index + 1), __ATOMIC_RELEASE);
    return &slots[index];
}

void slots_release(const struct library *library) {
    for (size_t index = 0; index < SLOT_COUNT; index++) {
        if (slots[index].library != library)
            continue;
        uint16_t *link = bucket_of(slots[index].real);
        while (*link && *link != index + 1)
            link = &next_in_bucket[*link - 1];
        __atomic_store_n(link, next_in_bucket[index], __ATOMIC_RELEASE);
        slots[index].library = NULL;
    }
    first_maybe_free = 0;
}

/* The shortest name that starts with the wanted one fits best. */
static size_t misfit(const struct slot *slot, const char *name) {
    return starts_with(slot->function->name, name) ? strlen(slot->function->name) : SIZE_MAX;
}

const struct slot *slot_of_real(uintptr_t real, const char *name) {
    const struct slot *best = NULL;
    unsigned link = __atomic_load_n(bucket_of(real), __ATOMIC_ACQUIRE);
    for (size_t steps = 0; link && steps < SLOT_COUNT; steps++) {
        const struct slot *slot = &slots[link - 1];
        if (slot->real == real && (!best || misfit(slot, name) < misfit(best, name)))
            best = slot;
        link = __atomic_load_n(&next_in_bucket[link - 1], __ATOMIC_ACQUIRE);
    }
    return best;
}

const struct slot *slot_of_wrapper(uintptr_t wrapper) {
    size_t index = (wrapper - (uintptr_t)thunks) / THUNK_SIZE;
    return index < SLOT_COUNT && slots[index].library ? &slots[index] : NULL;
}
