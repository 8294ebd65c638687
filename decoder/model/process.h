/* The process behind a trace: who it was, how it ended, and what its trace lacks. */
#pragma once

#include "decoder/model/trace.h"

/* A text field of the "process" note, such as "name", "host" or "folder"; "" if it is missing. */
const char *trace_process_text(const struct trace *trace, const char *key);
int64_t trace_process_int(const struct trace *trace, const char *key);

/* An allowed variable's value when the program was launched, and when it was last read. NULL if it was not set. */
const char *trace_first_variable(const struct trace *trace, const char *name);
const char *trace_variable(const struct trace *trace, const char *name);

/* Equal for the processes of one job. */
const char *trace_job(const struct trace *trace);
/* The id of the `gpushim run` around it, or NULL. */
const char *trace_outermost_run(const struct trace *trace);
/* As its launcher gave it, or "". */
const char *trace_world_size(const struct trace *trace);
/* Its rank under torchrun, MPI or Slurm, or -1. */
int64_t trace_rank(const struct trace *trace);
/* "python3 (pid 41)" or "rank 2 (python3, pid 41 on node7)" */
const char *trace_label(const struct trace *trace);

/* Whether it was forked from a process that had already started the driver. */
bool trace_forked_after_init(const struct trace *trace);

/* A pack stores these numbers. */
enum fate {
    FATE_EXITED,
    FATE_SIGNALLED, /* known only to `gpushim run` */
    FATE_VANISHED,  /* gone without running its exit handlers: a crash, a kill, _exit() or exec() */
    FATE_RUNNING,
    FATE_UNKNOWN, /* no exit was recorded, and it ran on another machine */
};

/* When a pack was made, in nanoseconds since the Unix epoch; 0 if the trace is no pack. */
uint64_t trace_packed_ns(const struct trace *trace);

/* For a pack, as it was when the pack was made. */
enum fate trace_fate(const struct trace *trace);
/* False only if its process is known to be gone. */
bool trace_may_be_live(const struct trace *trace);
/* "exited with status 1" */
const char *trace_fate_text(const struct trace *trace);
/* Whether it is known to have ended other than with status 0. */
bool trace_ended_badly(const struct trace *trace);
/* Whether it died of a signal of its own making, rather than of one from outside. */
bool trace_crashed(const struct trace *trace);

struct loss {
    const char *key, *noun;
    uint64_t count;
};

/* Every loss counter, zero or not. `damaged_chunks` comes from reading the ring. In `scratch`. */
const struct loss *trace_losses(const struct trace *trace, uint64_t damaged_chunks, size_t *count);

/* Sentences on what could not be recorded at all. In `scratch`. */
const char **trace_blind_spots(const struct trace *trace, size_t *count);
/* Whether it used a CUDA runtime that is linked into the program, whose own refusals cannot be seen. */
bool trace_has_static_runtime(const struct trace *trace);
