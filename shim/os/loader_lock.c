#include "shim/os/loader_lock.h"

#include "shim/os/elf.h"
#include "shim/os/system.h"

#include <pthread.h>
#include <time.h>

enum { LOAD_PATIENCE_NS = SECOND_NS / 10, LIST_PATIENCE_NS = SECOND_NS };

/* Two recursive mutexes that are neighbours in glibc's _rtld_global. dl_iterate_phdr() holds the second. */
static pthread_mutex_t *load_lock, *list_lock;

/* A fork caught another thread loading a library, which stays half loaded in the child; or unloading one, which stays
 * on the list although it is gone. */
static bool loading_at_fork, loading_cut_short, list_is_torn;

static bool is_recursive(const pthread_mutex_t *mutex) {
    return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP;
}

/* Runs inside dl_iterate_phdr(), so this thread owns the list lock, and that gives the pair away. */
static int search_loader(struct dl_phdr_info *info, size_t size, void *found) {
    (void)size;
    struct elf_object object = elf_object_of(info);
    const ElfW(Sym) *globals = elf_definition(&object, "_rtld_global");
    if (!globals)
        return false;
    pid_t self = current_tid();
    uintptr_t start = object.base + globals->st_value;
    for (size_t offset = 0; offset + 2 * sizeof *load_lock <= globals->st_size; offset += sizeof(void *)) {
        pthread_mutex_t *pair = (pthread_mutex_t *)(start + offset);
        if (is_recursive(&pair[0]) && is_recursive(&pair[1]) && pair[1].__data.__owner == self &&
            pair[1].__data.__count >= 1) {
            *(pthread_mutex_t **)found = pair;
            break;
        }
    }
    return true;
}

void loader_lock_locate(void) {
    pthread_mutex_t *pair = NULL;
    dl_iterate_phdr(search_loader, &pair);
    load_lock = pair;
    list_lock = pair ? pair + 1 : NULL;
}

static bool take_within(pthread_mutex_t *mutex, long patience_ns) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + patience_ns) / (long)SECOND_NS;
    deadline.tv_nsec = (deadline.tv_nsec + patience_ns) % (long)SECOND_NS;
    return pthread_mutex_timedlock(mutex, &deadline) == 0;
}

bool loader_lock_take(void) {
    return load_lock && !loading_cut_short && take_within(load_lock, LOAD_PATIENCE_NS);
}

bool loader_lock_try(void) {
    return load_lock && !loading_cut_short && pthread_mutex_trylock(load_lock) == 0;
}

void loader_lock_release(void) {
    pthread_mutex_unlock(load_lock);
}

bool loader_list_take(void) {
    static bool stuck; /* a waiter gave up, so later ones do not wait until it has been had again */
    if (list_is_torn)
        return false;
    bool taken = !list_lock || pthread_mutex_trylock(list_lock) == 0 ||
                 (!__atomic_load_n(&stuck, __ATOMIC_RELAXED) && take_within(list_lock, LIST_PATIENCE_NS));
    __atomic_store_n(&stuck, !taken, __ATOMIC_RELAXED);
    return taken;
}

void loader_list_release(void) {
    if (list_lock)
        pthread_mutex_unlock(list_lock);
}

/* The lock is not kept across the fork: another handler may wait for a thread that needs it. */
void loader_lock_before_fork(void) {
    bool idle = loader_lock_try();
    if (idle)
        loader_lock_release();
    __atomic_store_n(&loading_at_fork, !idle, __ATOMIC_RELAXED);
}

void loader_lock_recover(void) {
    loading_cut_short = loading_at_fork || _r_debug.r_state != RT_CONSISTENT;
    if (!list_lock || !list_lock->__data.__lock)
        return;
    list_is_torn |= _r_debug.r_state == RT_DELETE;
    *list_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; // NOLINT(*-non-copyable-objects,cert-fio38-c)
}
