#include "shim/track/launch_site.h"

#include "shim/os/settings.h"
#include "shim/os/system.h"
#include "shim/stack/id_cache.h"
#include "shim/stack/site_table.h"
#include "shim/stack/unwind.h"
#include "shim/track/objects.h"

#include <limits.h>

#define STACK_FOR_A_NEW_KERNEL (16 * KIB)

enum { REMEMBERED_LAUNCHES = 8192, SURPRISES = 2048, LOOK_AHEAD = 16 };

/* Steps repeat, so a launch is nearly always the one that was made a fixed distance back. Reading the history in order
 * is far cheaper than finding a bucket, whose page the job has pushed out of the TLB. */
HOT_DATA static struct {
    struct id_cache launches;              /* by stack and handle */
    struct id_cache kernels;               /* by name */
    uint64_t history[REMEMBERED_LAUNCHES]; /* by the launch's number: places of an id_cache */
    uint16_t surprised_at[SURPRISES];      /* by key: the number of its last launch that was not foretold */
} * known;
HOT_DATA static uint16_t launch_count, period; /* threads may mix them up, since they are only hints */

bool launch_sites_start(void) {
    return (known = map_private(sizeof *known)) != NULL;
}

/* Unwinding takes microseconds, so it is done only on request. */
ALWAYS_INLINE bool unwinds(void) {
    return UNLIKELY(settings.pinpoint) && !process_runs_python();
}

uint32_t launching_stack(struct thread *thread) {
    return unwinds() ? site_of_native_stack(&thread->stack, thread->notes) : thread_site(thread);
}

static uint32_t kernel_site(struct thread *thread, uint64_t kernel) {
    char *name = (char *)thread->notes, launcher[NAME_MAX + 1] = "";
    objects_kernel_name(kernel, name, LONGEST_SITE_TEXT);
    uint64_t key = hash_bytes(0, name, strlen(name));
    uint32_t id = id_cache_find(&known->kernels, key);
    if (id != NOT_CACHED)
        return id;
    if (*name && stack_has_room(&thread->stack, STACK_FOR_A_NEW_KERNEL))
        unwind_to_launcher(launcher, sizeof launcher);
    struct site_item item = {SITE_KERNEL, .first = site_add_text(name), .second = site_add_text(launcher)};
    return id_cache_keep(&known->kernels, key, site_add(item));
}

COLD static uint32_t find_site(struct thread *thread, uint64_t kernel, uint64_t key, bool *is_new) {
    struct job_state saved = job_state_save();
    uint32_t stack = launching_stack(thread), named = kernel_site(thread, kernel), next_id = site_next_id();
    uint32_t id = site_add((struct site_item){SITE_LAUNCH, .parent = stack, .first = named});
    *is_new = id >= next_id;
    job_state_restore(saved);
    return id_cache_keep(&known->launches, key, id);
}

ALWAYS_INLINE uint64_t *history_at(unsigned number) {
    return &known->history[number % REMEMBERED_LAUNCHES];
}

/* A launch that comes once a step is a surprise until the period is that of the whole step. */
OUT_OF_LINE static uint64_t find_place(struct thread *thread, uint64_t kernel, uint64_t key, uint16_t number,
                                       bool *is_new) {
    uint16_t *surprised_at = &known->surprised_at[key % SURPRISES];
    __atomic_store_n(&period, number - __atomic_load_n(surprised_at, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    __atomic_store_n(surprised_at, number, __ATOMIC_RELAXED);
    uint32_t id = id_cache_find(&known->launches, key);
    return id_place(key, id != NOT_CACHED ? id : find_site(thread, kernel, key, is_new));
}

/* A handle may stand for another kernel once anything has been unloaded. */
HOT uint32_t launch_site(struct thread *thread, uint64_t kernel, bool *is_new) {
    uint64_t stack_key = unwinds() ? launching_stack(thread) : site_key(thread->tid);
    uint64_t key = hash_word(hash_word(stack_key, store_unload_count()), kernel);
    uint16_t number = __atomic_load_n(&launch_count, __ATOMIC_RELAXED);
    uint16_t twin = number - __atomic_load_n(&period, __ATOMIC_RELAXED);
    __atomic_store_n(&launch_count, number + 1, __ATOMIC_RELAXED);
    uint64_t place = __atomic_load_n(history_at(twin), __ATOMIC_RELAXED);
    if (UNLIKELY(place >> ID_BITS != id_cache_tag(key)))
        place = find_place(thread, kernel, key, number, is_new);
    __atomic_store_n(history_at(number), place, __ATOMIC_RELAXED);
    __builtin_prefetch(history_at(twin + LOOK_AHEAD));
    prefetch_to_write(history_at(number + LOOK_AHEAD));
    return id_in_place(place);
}
