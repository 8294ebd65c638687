#include "shim/track/launch_site.h"

#include "shim/os/settings.h"
#include "shim/os/system.h"
#include "shim/stack/id_cache.h"
#include "shim/stack/site_table.h"
#include "shim/stack/unwind.h"
#include "shim/track/objects.h"

#define STACK_FOR_A_NEW_KERNEL (16 * KIB)

enum { GUESSES = 8192, BITS_FORGOTTEN_A_LAUNCH = 8 };

static struct {
    struct id_cache launches; /* by stack and handle */
    struct id_cache kernels;  /* by name */
    /* What was launched last time after the same few launches, as a place of an id_cache. Steps repeat, so this is
     * nearly always the answer, and unlike a bucket it can be fetched from memory while the job works. */
    uint64_t guesses[GUESSES];
} * known;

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

ALWAYS_INLINE uint64_t *guess_after(uint32_t recent_launches) {
    return &known->guesses[hash_word(0, recent_launches) % GUESSES];
}

/* A handle may stand for another kernel once anything has been unloaded. */
HOT uint32_t launch_site(struct thread *thread, uint64_t kernel, bool *is_new) {
    uint64_t stack_key = unwinds() ? launching_stack(thread) : site_key(thread->tid);
    uint64_t key = hash_word(hash_word(stack_key, store_unload_count()), kernel);
    uint64_t *guess = guess_after(thread->recent_launches), place = __atomic_load_n(guess, __ATOMIC_RELAXED);
    thread->recent_launches = thread->recent_launches << BITS_FORGOTTEN_A_LAUNCH ^ (uint32_t)key;
    __builtin_prefetch(guess_after(thread->recent_launches));
    if (LIKELY(place >> ID_BITS == id_cache_tag(key)))
        return id_in_place(place);
    uint32_t id = id_cache_find(&known->launches, key);
    id = id != NOT_CACHED ? id : find_site(thread, kernel, key, is_new);
    __atomic_store_n(guess, id_cache_tag(key) << ID_BITS | id, __ATOMIC_RELAXED);
    return id;
}
