/* The shim's state for one process, and its life cycle: prepared when a GPU library loads, recording from the first
 * call, and started afresh in a forked child. */
#pragma once

#include "common/api/api.h"
#include "shim/lock.h"

#include <limits.h>

enum { COMPRESSORS = 8 };

/* Reads as zeros in a forked child, so no lock is inherited held and the child opens a trace of its own. */
struct process {
    uint32_t generation; /* 0 until the trace is open; never the same in a parent and its child */
    bool cannot_record;
    uint64_t unwaited_calls;
    /* Apart from `generation`, which every call reads. */
    _Alignas(64) struct lock attach_lock;
    struct lock start_lock, threads_lock, clock_lock, pin_lock, environment_lock, frames_lock;
    struct lock compressor_locks[COMPRESSORS], allocations_lock, nvml_lock, variables_lock;
    _Alignas(64) struct lock objects_lock;
    _Alignas(64) struct lock shared_lane_lock;
    _Alignas(64) struct lock recent_lock;
};

struct settings {
    uint64_t size;
    enum record_level level;
    bool quiet, folder_chosen;
    char folder[PATH_MAX];
};

struct launch {
    char folder[PATH_MAX];  /* the working directory when the program started */
    char program[PATH_MAX]; /* known once the process is prepared */
};

#pragma GCC visibility push(hidden)
extern struct process *process;
extern const struct api_table *api;
extern struct settings settings;
extern struct launch launch;
#pragma GCC visibility pop

static inline enum call_policy policy_of(const struct api_function *function) {
    return function->policies[settings.level];
}

/* The loader gives the program itself an empty path. */
static inline const char *path_or_program(const char *path) {
    return *path ? path : launch.program;
}

/* The little that every process pays, GPU or not. */
void process_remember_launch(void);

/* Reads the settings and the API table. Returns false if the shim must stay out of this process. */
bool process_prepare(void);

/* Opens the trace unless that has been done or has failed. Returns whether calls are being recorded. */
bool process_start(void);

static inline bool process_is_recording(void) {
    return __atomic_load_n(&process->generation, __ATOMIC_ACQUIRE) != 0;
}

/* Records newly loaded libraries, opening the trace if one of them is a blind spot and no call will ever do so. */
void process_libraries_changed(void);
