#include "shim/failure/harm.h"

#include "shim/os/process.h"

/* NCCL asks for each of its kernels, and passes over those for other GPUs. */
static bool is_survey(const struct record *record, const struct api_function *function) {
    unsigned index = function->family == API_CUDA ? api_param_index(function, "name") : API_NONE;
    const struct blob *name = index == API_NONE ? NULL : record_blob(record, function, index);
    return name && memmem(blob_bytes(name), name->size, "nccl", strlen("nccl"));
}

bool failure_is_harmless(const struct record *record, const struct api_function *function) {
    const struct api_library *spec = &api_libraries[function->family];
    if (status_in(spec->sticky, record->status))
        return false;
    return (function->flags & API_PROBES) || status_in(spec->shutting_down, record->status) ||
           is_survey(record, function);
}

void harm_add(int64_t failures) {
    __atomic_fetch_add(&process->harm, failures, __ATOMIC_RELAXED);
}

bool process_is_unharmed(void) {
    return __atomic_load_n(&process->harm, __ATOMIC_RELAXED) == 0 && !process->has_assertion;
}
