/* The child process in which plans run. It is the only part of the decoder that loads a GPU library.
 *
 * It reads one JSON request a line, and answers with lines of facts: "path", "version", "device" and "capability"; then
 * "refusal", or else "calling" and afterwards "status", "fault" and "found_nothing"; and last "done", which is false if
 * it must be replaced. */
#pragma once

#include "decoder/replay/plan/plan.h"

#include <jansson.h>

/* Holds the number of the worker's socket. */
#define WORKER_VARIABLE "GPUSHIM_REPLAY_WORKER"

/* Each library is a path or a soname. */
_Noreturn void worker_main(int socket, const char *library, const char *driver);

/* ---- The parts ---- */

/* Those that return text give NULL, or else why the plan cannot be run. */

struct worker {
    const char *library_name, *driver_name;
    void *library, *driver;
    bool has_context;
    char device[256];
    int capability; /* 86 for 8.6 */
    uint64_t free_memory;
    uint64_t *handles, *addresses; /* of the current plan's objects and buffers */
    uint64_t cudnn_handle;         /* kept for the next plan: it is slow to make, and no step changes it */
    uint64_t *allocations;
    size_t allocation_count;
};

/* Also makes the library log its reasons to standard output. */
const char *worker_load(struct worker *worker, enum api_family family);
int64_t worker_library_version(const struct worker *worker, enum api_family family);
const char *worker_library_path(const struct worker *worker);

enum { NO_SUCH_FUNCTION = -1 };
/* Calls a function of up to six integers or pointers. */
#define CALL(library, name, ...) call_by_name(library, name, (const uint64_t[6]){__VA_ARGS__})
int32_t call_by_name(void *library, const char *name, const uint64_t arguments[6]);

/* Makes the device's primary context current, or device 0's if there is no such device. */
const char *worker_open_gpu(struct worker *worker, int ordinal);
/* `limit` is 0 for half of the free memory. Without a context, buffers are only addresses that no call follows. */
const char *worker_allocate(struct worker *worker, const json_t *buffers, uint64_t limit, bool on_gpu);
void worker_free_buffers(struct worker *worker);

/* Whether cuDNN can build an execution plan from any result of the heuristic; it also lists engines that it cannot. */
bool engines_can_run(const struct worker *worker, uint64_t heuristic, uint64_t handle);
