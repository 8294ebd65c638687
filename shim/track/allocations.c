#include "shim/track/allocations.h"

#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/stack/unwind.h"

/* Finding the owner takes a stack walk, so small allocations are left out. They rarely fill a GPU. */
#define SMALLEST_TRACKED (16 * MIB)
enum { OWNERS = 16, TRACKED = 4096, PROBES = 8 };

struct owner {
    char name[64];
    int device;
    uint64_t bytes;
};

struct allocation {
    uint64_t address, bytes;
    struct owner *owner;
};

static struct owner owners[OWNERS];
static struct allocation allocations[TRACKED];
static size_t owner_count;

void allocations_start(void) {
    if (owner_count)
        memset(allocations, 0, sizeof allocations);
    owner_count = 0;
}

/* The entry that holds `wanted`, among those where `address` may lie. */
static struct allocation *entry_near(uint64_t address, uint64_t wanted) {
    for (size_t probe = 0; probe < PROBES; probe++) {
        struct allocation *entry = &allocations[(hash_word(0, address) + probe) % TRACKED];
        if (entry->address == wanted)
            return entry;
    }
    return NULL;
}

static struct owner *owner_like(const struct owner *wanted) {
    for (struct owner *owner = owners; owner < owners + owner_count; owner++)
        if (owner->device == wanted->device && same_text(owner->name, wanted->name))
            return owner;
    if (owner_count == OWNERS)
        return NULL;
    owners[owner_count] = *wanted;
    return &owners[owner_count++];
}

static void release(uint64_t address) {
    struct allocation *entry = owner_count ? entry_near(address, address) : NULL;
    if (entry) {
        entry->owner->bytes -= entry->bytes;
        entry->address = 0;
    }
}

static void add(uint64_t address, uint64_t bytes, const struct owner *caller) {
    struct allocation *entry = entry_near(address, 0);
    struct owner *owner = entry ? owner_like(caller) : NULL;
    if (owner) {
        *entry = (struct allocation){address, bytes, owner};
        owner->bytes += bytes;
    }
}

bool allocation_is_tracked(const struct record *record, const struct api_function *function) {
    return (function->flags & API_ALLOCATES) && record_amount(record, function) >= SMALLEST_TRACKED;
}

void allocations_update(const struct thread *thread, const struct record *record, const struct api_function *function,
                        int device) {
    bool allocates = function->flags & API_ALLOCATES;
    struct owner caller = {.device = device};
    int64_t address;
    if (!record_value(record, function, 0, &address) || !address)
        return;
    if (allocates && !allocation_is_tracked(record, function))
        return;
    if (allocates && stack_has_room(&thread->stack, 16 * KIB)) {
        struct job_state saved = job_state_save();
        unwind_to_framework(caller.name, sizeof caller.name);
        job_state_restore(saved);
    }
    if (!lock_take(&process->allocations_lock))
        return;
    release((uint64_t)address);
    if (*caller.name)
        add((uint64_t)address, record_amount(record, function), &caller);
    lock_release(&process->allocations_lock);
}

void allocations_describe(struct note_writer *notes) {
    if (!lock_take(&process->allocations_lock))
        return;
    for (const struct owner *owner = owners; owner < owners + owner_count; owner++) {
        if (owner->bytes) {
            note_begin(notes, "owner");
            note_add_text(notes, "name", owner->name);
            note_add_int(notes, "device", owner->device);
            note_add_int(notes, "bytes", (int64_t)owner->bytes);
        }
    }
    lock_release(&process->allocations_lock);
}
