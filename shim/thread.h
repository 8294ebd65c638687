/* What the shim keeps for each thread that makes a call. */
#pragma once

#include "common/format/format.h"
#include "shim/lane.h"
#include "shim/peek.h"
#include "shim/ring.h"
#include "shim/slots.h"

/* cuDNN puts 64 KiB on the stack even to say its version. */
#define STACK_FOR_LIBRARY_CALL (96 * KIB)

enum { MAX_INNER_FAILURES = 8, MAX_WATCHED = 32 };

/* A call that has not returned. */
struct level {
    const uint64_t *frame;
    uint64_t return_address; /* as found in the frame; a change there means that the call was unwound */
    const struct slot *slot;
    uint64_t start; /* 0 for a quiet call, until something needs it */
};

/* A failure whose sequel is still being written. */
struct watch {
    struct ring_place place;
    uint16_t function;
    uint32_t variety; /* of the object that it failed on */
    uint64_t calls_before;
    uint64_t length;
    uint32_t functions[MOST_LATER_SUCCESSES];
};

/* Parts of a thread's `state`. */
#define STATE_DEPTH_SHIFT 32
#define STATE_ONE_DEEPER (1ULL << STATE_DEPTH_SHIFT)
#define STATE_DEPTH (0xffULL << STATE_DEPTH_SHIFT)
#define STATE_BUSY (1ULL << 40)

struct thread {
    union {
        uint64_t state; /* equals the process's generation when nothing is open and nothing needs care */
        struct {
            uint32_t generation;
            uint8_t depth;
            bool busy;      /* inside the shim, so calls pass straight through */
            bool attention; /* there are inner failures, a message or watches, which even a quiet success must see to */
            bool shares_lane;
        };
    };
    uint32_t tid;
    struct lane *lane;
    uint64_t *counts;
    struct thread_slot *open; /* in the trace, or `unseen` when no slot there was free */
    uint64_t last_start;
    uintptr_t stack_bottom, stack_top;
    struct level levels[TRACE_MAX_DEPTH];

    struct thread *next_free;
    unsigned inner_count, watch_count;
    uint64_t watched_calls;
    size_t message_length;
    /* From here on nothing is cleared between threads, and most pages are never touched. */
    struct open_call inner[MAX_INNER_FAILURES];
    struct watch watches[MAX_WATCHED];
    char message[1024];
    struct thread_slot unseen;
    _Alignas(16) uint8_t record[TRACE_MAX_RECORD];
    uint8_t notes[TRACE_MAX_NOTES];
};

extern __thread struct thread *this_thread __attribute__((tls_model("initial-exec"), visibility("hidden")));

bool threads_prepare(void);
void threads_start(void);

/* The calling thread's state, set up if need be. NULL when nothing can be recorded. */
struct thread *thread_current(void);

static inline bool thread_stack_holds(const struct thread *thread, const void *address) {
    return (uintptr_t)address - thread->stack_bottom < thread->stack_top - thread->stack_bottom;
}

/* Whether `bytes` of stack are left. A coroutine's bounds are unknown, but it usually lies above a guard page. */
static inline bool thread_has_stack(const struct thread *thread, size_t bytes) {
    const void *here = __builtin_frame_address(0);
    return thread_stack_holds(thread, here) ? (uintptr_t)here - thread->stack_bottom > bytes
                                            : is_readable_below((uintptr_t)here, bytes);
}
