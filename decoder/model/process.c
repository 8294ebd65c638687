#include "decoder/model/process.h"

#include "common/base/process_status.h"
#include "decoder/base/text.h"
#include "decoder/model/library.h"
#include "decoder/read/chunks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

const char *trace_process_text(const struct trace *trace, const char *key) {
    return note_text(notes_first(&trace->environment, "process"), key, "");
}

int64_t trace_process_int(const struct trace *trace, const char *key) {
    return note_int(notes_first(&trace->environment, "process"), key, 0);
}

static const char *variable_value(const struct trace *trace, const char *name, bool at_launch) {
    const char *value = NULL;
    for (const struct note *note = NULL; (note = notes_next(&trace->environment, "variable", note));)
        if (same_text(note_text(note, "name", ""), name) &&
            (!at_launch || same_text(note_text(note, "when", ""), "launch")))
            value = note_text(note, "value", NULL);
    return value;
}

const char *trace_first_variable(const struct trace *trace, const char *name) {
    return variable_value(trace, name, true);
}

const char *trace_variable(const struct trace *trace, const char *name) {
    return variable_value(trace, name, false);
}

/* Everything typed in one interactive allocation shares its id, so that makes a job only where there are peers. */
static bool is_slurm_job(const struct trace *trace) {
    const char *tasks = trace_variable(trace, "SLURM_NTASKS");
    return trace_variable(trace, "SLURM_JOB_ID") && trace_rank(trace) >= 0 &&
           (trace_variable(trace, "RANK") || !tasks || !same_text(tasks, "1"));
}

const char *trace_outermost_run(const struct trace *trace) {
    const char *runs = trace_variable(trace, "GPUSHIM_RUN");
    return runs ? text("%.*s", (int)strcspn(runs, "/"), runs) : NULL;
}

const char *trace_world_size(const struct trace *trace) {
    static const char *const names[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (trace_variable(trace, names[i]))
            return trace_variable(trace, names[i]);
    return "";
}

/* A launcher comes first, because it may have started each rank under a `gpushim run` of its own. */
const char *trace_job(const struct trace *trace) {
    const char *run = trace_outermost_run(trace), *step = trace_variable(trace, "SLURM_STEP_ID");
    const char *mpi = trace_variable(trace, "PMIX_NAMESPACE"), *torchrun = trace_variable(trace, "TORCHELASTIC_RUN_ID");
    /* Under mpirun, the ranks on the first node are in no step of Slurm's, and the others are. */
    if (is_slurm_job(trace) && (!mpi || starts_with(mpi, "slurm")))
        return text("slurm %s.%s", trace_variable(trace, "SLURM_JOB_ID"), step ? step : "batch");
    if (mpi)
        return text("mpi %s", mpi);
    if (torchrun && !same_text(torchrun, "none"))
        return text("torchrun %s", torchrun);
    if (run)
        return run;
    return text("process %" PRId64 ".%" PRId64 " on %s", trace_process_int(trace, "root"),
                trace_process_int(trace, "root_started"), trace_process_text(trace, "host"));
}

int64_t trace_rank(const struct trace *trace) {
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = trace_variable(trace, names[i]);
        char *end;
        int64_t rank = value ? strtoll(value, &end, 10) : -1;
        if (rank >= 0 && end != value)
            return rank;
    }
    return -1;
}

const char *trace_label(const struct trace *trace) {
    const char *name = trace_process_text(trace, "name");
    uint32_t pid = trace->file.header.pid;
    if (trace_rank(trace) < 0)
        return text("%s (pid %u)", *name ? name : "a process", pid);
    return text("rank %" PRId64 " (%s, pid %u on %s)", trace_rank(trace), name, pid, trace_process_text(trace, "host"));
}

bool trace_forked_after_init(const struct trace *trace) {
    int64_t starter = trace_process_int(trace, "cuda_started_by");
    return starter && starter != trace->file.header.pid;
}

static bool ran_since_this_boot(const struct trace *trace) {
    char boot[64] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        if (fgets(boot, sizeof boot, file))
            boot[strcspn(boot, "\n")] = '\0';
        fclose(file);
    }
    return *boot && same_text(boot, trace_process_text(trace, "boot"));
}

/* Whether the trace's pid means anything to this process. */
static bool ran_here(const struct trace *trace) {
    struct stat space;
    return ran_since_this_boot(trace) && stat("/proc/self/ns/pid", &space) == 0 &&
           (int64_t)space.st_ino == trace_process_int(trace, "pid_space");
}

uint64_t trace_packed_ns(const struct trace *trace) {
    return (uint64_t)note_int(notes_first(&trace->environment, "pack"), "time_ns", 0);
}

enum fate trace_fate(const struct trace *trace) {
    struct process_status now;
    if (trace->file.header.end == END_EXITED || trace->file.header.end == END_SIGNALLED)
        return trace->file.header.end == END_EXITED ? FATE_EXITED : FATE_SIGNALLED;
    int64_t packed = note_int(notes_first(&trace->environment, "pack"), "fate", FATE_UNKNOWN);
    if (packed == FATE_RUNNING || packed == FATE_VANISHED)
        return (enum fate)packed;
    if (!ran_here(trace))
        return FATE_UNKNOWN;
    bool alive = process_status_read(&now, (pid_t)trace->file.header.pid) && now.state != 'Z' &&
                 (int64_t)now.started == trace_process_int(trace, "started");
    return alive ? FATE_RUNNING : FATE_VANISHED;
}

/* In another container of this machine, its mapping shows: no lease is given on a file that is open for writing. */
bool trace_may_be_live(const struct trace *trace) {
    struct utsname system;
    if (trace_fate(trace) != FATE_UNKNOWN)
        return trace_fate(trace) == FATE_RUNNING;
    if (ran_since_this_boot(trace))
        return fcntl(trace->file.descriptor, F_SETLEASE, F_RDLCK) != 0 ||
               fcntl(trace->file.descriptor, F_SETLEASE, F_UNLCK) != 0;
    const char *host = trace_process_text(trace, "host");
    return uname(&system) != 0 || !same_text(system.nodename, host) || starts_with(host, "localhost");
}

const char *trace_fate_text(const struct trace *trace) {
    int code = trace->file.header.end_code;
    switch (trace_fate(trace)) {
    case FATE_EXITED:
        return text("exited with status %d", code);
    case FATE_SIGNALLED:
        return text("died of signal %d (%s)", code, strsignal(code));
    case FATE_VANISHED:
        if (trace_process_int(trace, "forked") && !trace->open_calls.count) /* multiprocessing ends them by _exit */
            return "ended with no exit status, as a forked worker usually does (a crash or a kill looks the same)";
        return "ended without exiting (a crash, a kill or _exit)";
    case FATE_RUNNING:
        return trace_packed_ns(trace) ? "was still running when it was packed" : "is still running";
    default:
        return "has recorded no exit (it crashed, was killed or is running elsewhere)";
    }
}

bool trace_ended_badly(const struct trace *trace) {
    enum fate fate = trace_fate(trace);
    return fate == FATE_SIGNALLED || (fate == FATE_EXITED && trace->file.header.end_code != 0);
}

/* The counters know how many calls were logged, however many of their records are gone. Where the counters are lost
 * too, the result is too low. */
static uint64_t calls_lost_to_damage(const struct trace *trace) {
    const struct api_table *api = trace->file.api;
    const struct call_counts *counts = trace_counts(trace);
    const uint64_t *losses = trace->file.header.losses;
    enum record_level level = trace_level(trace);
    uint64_t logged = 0;
    for (size_t i = 0; i < api->count; i++)
        logged += api->functions[i].policies[level] == POLICY_LOGGED ? counts->calls[i] : counts->failures[i];
    struct chunk_index index;
    chunk_index_read(&index, &trace->file);
    uint64_t known =
        index.calls + trace->open_calls.count + losses[LOSS_OVERWRITTEN_CALLS] + losses[LOSS_DROPPED_CALLS];
    chunk_index_free(&index);
    return min_u64(logged - min_u64(logged, known), INT64_MAX);
}

const struct loss *trace_losses(const struct trace *trace, uint64_t damaged_chunks, size_t *count) {
    const uint64_t *counters = trace->file.header.losses;
    const struct loss losses[] = {
        {"overwritten_calls", "older calls that the ring overwrote", counters[LOSS_OVERWRITTEN_CALLS]},
        {"dropped_calls", "calls that could not be written", counters[LOSS_DROPPED_CALLS]},
        {"overwritten_failures", "pinned failures that later ones overwrote", counters[LOSS_OVERWRITTEN_INCIDENTS]},
        {"failure_contexts", "failures without their whole context", counters[LOSS_FAILURE_CONTEXTS]},
        {"environment_notes", "facts about the environment", counters[LOSS_ENVIRONMENT_NOTES]},
        {"objects", "descriptors or kernel names", counters[LOSS_OBJECTS]},
        {"threads", "threads whose calls in flight cannot be seen", counters[LOSS_THREADS]},
        {"sites", "lines of the job that could not be kept", counters[LOSS_SITES]},
        {"communicators", "NCCL communicators that could not be kept", counters[LOSS_COMMUNICATORS]},
        {"dropped_bytes", "bytes for which the disk had no room", counters[LOSS_DISK_ROOM]},
        {"damaged_header", "damaged headers", trace->file.header_rebuilt},
        {"damaged_facts", "damaged facts or pinned failures", trace->damaged_entries},
        {"damaged_chunks", "damaged chunks of calls", damaged_chunks},
        {"damaged_calls", "calls known to be lost with them", damaged_chunks ? calls_lost_to_damage(trace) : 0},
        {"missing_bytes", "bytes cut off the end of the file",
         trace->file.truncated ? trace->file.header.file_size - trace->file.size : 0},
    };
    *count = COUNT_OF(losses);
    return arena_copy(&scratch, losses, sizeof losses);
}

const char **trace_blind_spots(const struct trace *trace, size_t *count) {
    const char **spots = arena_allocate(&scratch, (trace->library_count + 2) * sizeof *spots);
    *count = 0;
    for (const struct library *library = trace->libraries; library && library < trace->libraries + trace->library_count;
         library++)
        if (library->blind_spot)
            spots[(*count)++] = text("calls to %s were not recorded: %s", library->path, library->blind_spot);
        else if (starts_with(library->soname, api_libraries[library->family].sonames[0]) &&
                 library_is_newer_than(library, api_libraries[library->family].newest))
            spots[(*count)++] = text("%s is newer than %s, the last that gpushim knows: its new functions were not "
                                     "recorded, and its limits may differ",
                                     library_version_text(library), api_libraries[library->family].newest);
    const struct note *python = NULL;
    for (size_t i = 0; i < trace->incident_count && !python; i++)
        python = notes_first(&trace->incidents[i]->notes, "unknown_python");
    if (python)
        spots[(*count)++] = "gpushim cannot read the stacks of this version of Python, so it gives no Python lines";
    return spots;
}

/* Every runtime asks the driver for its private tables. So do the libraries that have one built in, which are watched.
 */
bool trace_has_static_runtime(const struct trace *trace) {
    return api_find(trace->file.api, "cudaSetDevice") && trace_count_of(trace, "cuGetExportTable") &&
           !trace_library(trace, "libcudart*");
}

bool trace_crashed(const struct trace *trace) {
    int signal = trace->file.header.end_code;
    bool is_fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
    return trace_fate(trace) == FATE_SIGNALLED && (is_fault || signal == SIGABRT);
}
