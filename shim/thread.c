#include "shim/thread.h"

#include "shim/open_call.h"
#include "shim/system.h"
#include "shim/trace_file.h"

#include <pthread.h>

__thread struct thread *this_thread;

static __thread bool setting_up __attribute__((tls_model("initial-exec")));
static pthread_key_t exit_key;
static struct thread *free_threads;

static void on_thread_exit(void *state) {
    struct thread *thread = state;
    this_thread = NULL;
    if (!is_current(thread))
        return;
    abandon_down_to(thread, 0);
    if (!lock_take(&process->threads_lock))
        return;
    thread->open->tid = 0;
    lane_return(thread->lane);
    thread->next_free = free_threads;
    free_threads = thread;
    lock_release(&process->threads_lock);
}

bool threads_prepare(void) {
    return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

void threads_start(void) {
    free_threads = NULL;
}

static struct thread_slot *free_slot(void) {
    struct thread_slot *slots_in_trace = (void *)region_start(REGION_THREADS);
    for (size_t i = 0; i < layout.regions[REGION_THREADS].size / sizeof *slots_in_trace; i++)
        if (!slots_in_trace[i].tid)
            return &slots_in_trace[i];
    count_loss(LOSS_THREADS, 1);
    return NULL;
}

static void find_stack(struct thread *thread) {
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &bottom, &size) == 0) {
        thread->stack_bottom = (uintptr_t)bottom;
        thread->stack_top = (uintptr_t)bottom + size;
    }
    pthread_attr_destroy(&attributes);
}

/* Needs the threads lock. */
static struct thread *enrol(void) {
    struct thread *thread = free_threads ? free_threads : map_private(sizeof *thread);
    if (!thread)
        return NULL;
    free_threads = thread->next_free;
    memset(thread, 0, offsetof(struct thread, inner));
    thread->generation = process->generation;
    thread->tid = (uint32_t)current_tid();
    thread->lane = lane_borrow();
    thread->shares_lane = thread->lane->shared;
    thread->counts = thread->lane->header->counts;
    struct thread_slot *slot = free_slot();
    thread->open = slot ? slot : &thread->unseen;
    thread->open->depth = 0;
    thread->open->tid = thread->tid;
    return thread;
}

static struct thread *set_up(const struct thread *before_fork) {
    if (!lock_take(&process->threads_lock))
        return NULL;
    struct thread *thread = enrol();
    lock_release(&process->threads_lock);
    if (!thread)
        return NULL;
    if (before_fork) {
        thread->stack_bottom = before_fork->stack_bottom;
        thread->stack_top = before_fork->stack_top;
    } else {
        find_stack(thread);
    }
    pthread_setspecific(exit_key, thread);
    return this_thread = thread;
}

struct thread *thread_current(void) {
    if (this_thread && is_current(this_thread))
        return this_thread;
    if (setting_up || __atomic_load_n(&process->cannot_record, __ATOMIC_RELAXED))
        return NULL;
    setting_up = true;
    struct discretion saved = discretion_begin();
    struct thread *thread = process_start() ? set_up(this_thread) : NULL;
    discretion_end(saved);
    setting_up = false;
    return thread;
}
