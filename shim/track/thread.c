#include "shim/track/thread.h"

#include "shim/os/system.h"
#include "shim/trace/mapping.h"
#include "shim/trace/room.h"
#include "shim/track/open_call.h"

#include <pthread.h>

__thread struct thread *this_thread;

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
    for (size_t i = 0; i < layout.regions[REGION_THREADS].size / sizeof *slots_in_trace &&
                       room_claim(&slots_in_trace[i], sizeof *slots_in_trace, FOR_FAILURES);
         i++)
        if (!slots_in_trace[i].tid)
            return &slots_in_trace[i];
    count_loss(LOSS_THREADS, 1);
    return NULL;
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

struct thread *thread_set_up(void) {
    const struct thread *before_fork = this_thread;
    if (!lock_take(&process->threads_lock))
        return NULL;
    struct thread *thread = enrol();
    lock_release(&process->threads_lock);
    if (!thread)
        return NULL;
    thread->stack = before_fork ? before_fork->stack : stack_of_this_thread();
    pthread_setspecific(exit_key, thread);
    return this_thread = thread;
}
