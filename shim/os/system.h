/* The operating system, used in ways that the job cannot notice. */
#pragma once

#include "common/base/util.h"

#include <sys/mman.h>
#include <sys/types.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define SECOND_NS 1000000000ULL

/* Saved and restored around shim code that may change errno or reach a cancellation point. */
struct job_state {
    int saved_errno, cancel_state;
    const void *outer_frame;
};
struct job_state job_state_save(void);
void job_state_restore(struct job_state saved);
/* Whether the call with this frame was made between those two. */
bool called_by_shim(const void *frame);

/* Zeroed memory from the kernel, never from the job's allocator. NULL on failure. */
void *map_private(size_t size);

pid_t current_tid(void);

uint64_t monotonic_ns(void);
/* Since the Unix epoch. */
uint64_t wall_clock_ns(void);

/* Writing beyond this many bytes of a file would kill the process with SIGXFSZ. */
uint64_t file_size_limit(void);

/* Like openat(), but close-on-exec and never returning a standard stream that the job has closed. */
int open_aside(int folder, const char *path, int flags, mode_t mode);

/* Reads the start of a regular file, ends it with a NUL and returns its length; 0 if it cannot be read. */
size_t read_small_file(const char *path, char *text, size_t size);

/* Maps a whole regular file for reading. NULL on failure. */
const void *map_file(const char *path, size_t *size);
