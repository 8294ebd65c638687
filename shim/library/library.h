/* The GPU libraries in this process. Changing the list needs the attach lock. */
#pragma once

#include "common/api/api.h"
#include "common/format/note.h"
#include "shim/os/elf.h"

enum { MAX_LIBRARIES = 128, LIBRARY_PATH_SIZE = 1024, LIBRARY_NOTES_SIZE = 12 * 1024 };

/* The driver's and NCCL's own functions that are needed beside one of the job's calls, unwrapped. Each may be NULL. */
struct direct_calls {
    int (*current_context)(uint64_t *context);
    int (*current_device)(int *device);
    int (*capture_info)(uint64_t stream, int *status, uint64_t *id, uint64_t *graph, void *nodes, size_t *count);
    int (*register_host)(void *memory, size_t size, unsigned flags);
    int (*device_address)(uint64_t *address, void *memory, unsigned flags);
    int (*write_value)(uint64_t stream, uint64_t address, uint32_t value, unsigned flags);
    int (*communicator_rank)(uint64_t communicator, int *rank);
    int (*communicator_size)(uint64_t communicator, int *size);
};

struct library {
    uint16_t id; /* a file that is loaded again keeps its id */
    uint8_t family;
    bool loaded, unconfirmed, described, shadowing_noted;
    bool called;      /* the job has called it, so it is ready for our questions */
    bool listened_to; /* a driver that has our log callback */
    struct direct_calls direct_calls;
    uintptr_t base;
    /* A symbol that we redirected, or 0, and its new value. A fresh copy at the same address lacks the change. */
    size_t marked_symbol;
    uintptr_t marked_value;
    const char *blind_spot; /* why its calls are not recorded, or NULL */
    uintptr_t version_getter, runtime_getter;
    int64_t version;
    char soname[64], path[LIBRARY_PATH_SIZE];
    /* Everything known about it, kept here because the trace may not exist yet and a forked child needs it again. */
    struct note_writer notes;
    size_t published;
    uint8_t note_bytes[LIBRARY_NOTES_SIZE];
};

bool library_is_gpu(const char *soname);
/* The entry for a loaded object, or NULL if it is new. */
struct library *library_of(const struct elf_object *object);
struct library *library_add(const struct elf_object *object);
/* Iterates over the loaded libraries; start with NULL. */
struct library *library_after(const struct library *previous);

/* Finding out which have been closed: unconfirm all, confirm each loaded object, forget the rest. */
void libraries_unconfirm(void);
void library_confirm(const struct elf_object *object);
void libraries_forget_unconfirmed(void);

/* These take the attach lock themselves. */
bool libraries_have_blind_spot(void);
void libraries_publish(bool to_new_trace);
/* Asks one library for its version. The caller knows that it is loaded and initialised. */
void library_learn_version(struct library *library);
/* Asks all that have not answered yet, and also which CUDA they were built for, if the loader's lock can be had. */
void libraries_learn_versions(void);
