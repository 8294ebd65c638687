/* A launcher's id does not always tell which traces are one job. MPICH and a static torchrun give none, and a fixed
 * --rdzv-id or one Slurm allocation serves many runs. But a rank occurs once in a run. So traces are grouped into
 * launches, each the processes under one root on one host, and launches join the job, newest first, while they fit. */
#include "decoder/job/newest_job.h"

#include "decoder/base/output.h"
#include "decoder/base/text.h"
#include "decoder/model/process.h"

#include <limits.h>
#include <unistd.h>

/* How long before a job's newest trace another of its ranks may have ended, where no id binds them. */
#define LONGEST_GAP_NS (300 * 1000000000ULL)

struct candidate {
    size_t index;     /* in the list of paths */
    uint64_t launch;  /* 0 if the trace is no candidate */
    uint64_t job_key; /* equal for launches that may be one job */
    int64_t rank;
    uint64_t start_ns, end_ns; /* `end_ns` is UINT64_MAX unless it can rule the trace out */
    bool considered, kept;
};

static uint64_t digest_of(const char *words) {
    return hash_bytes(0, words, strlen(words)) | 1;
}

static const char *world_size(const struct trace *trace) {
    static const char *const names[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (trace_variable(trace, names[i]))
            return trace_variable(trace, names[i]);
    return "";
}

/* The same for all the ranks that one launcher started on one host. */
static const char *launch_text(const struct trace *trace) {
    const char *job = trace_job(trace), *host = trace_process_text(trace, "host");
    const char *run = trace_variable(trace, "GPUSHIM_RUN");
    if (run)
        return text("%s %s %s", job, run, host);
    int64_t root = trace_process_int(trace, "root");
    int64_t root_started = trace_process_int(trace, "root_started");
    return text("%s %s %" PRId64 ".%" PRId64, job, host, root, root_started);
}

static void describe_candidate(struct candidate *candidate, const struct trace *trace) {
    const char *job = trace_job(trace), *size = world_size(trace);
    bool ranked = trace_rank(trace) >= 0, named = matches("slurm* mpi* torchrun*", job);
    bool guessed = ranked && !named && *size;
    candidate->launch = digest_of(ranked ? launch_text(trace) : job);
    candidate->job_key = digest_of(text("%s %s", guessed ? trace_process_text(trace, "folder") : job, size));
    candidate->rank = trace_rank(trace);
    candidate->start_ns = trace->file.header.start_ns;
    candidate->end_ns = guessed ? trace_time_ns(trace, trace_latest_ticks(trace)) : UINT64_MAX;
}

static struct candidate read_candidate(const struct path_list *list, size_t index, bool only_from_here) {
    struct arena mark = scratch;
    char here[PATH_MAX];
    struct candidate candidate = {.index = index};
    struct trace *trace = trace_open_facts(list->paths[index], &(const char *){NULL});
    if (trace &&
        (!only_from_here || (getcwd(here, sizeof here) && same_text(here, trace_process_text(trace, "folder")))))
        describe_candidate(&candidate, trace);
    candidate.kept = !trace && !only_from_here;
    trace_release(trace);
    arena_rewind(&scratch, mark);
    return candidate;
}

static int newest_first(const void *left, const void *right) {
    return COMPARE(((const struct candidate *)right)->start_ns, ((const struct candidate *)left)->start_ns);
}

static bool is_taken(const struct candidate *candidates, size_t count, int64_t rank) {
    for (size_t i = 0; rank >= 0 && i < count; i++)
        if (candidates[i].kept && candidates[i].rank == rank)
            return true;
    return false;
}

static void consider_launch(struct candidate *candidates, size_t count, const struct candidate *first) {
    bool fits = true, recent = false;
    for (const struct candidate *candidate = first; candidate < candidates + count; candidate++) {
        if (candidate->launch == first->launch) {
            fits = fits && !is_taken(candidates, count, candidate->rank);
            recent |= candidate->end_ns >= candidates->start_ns - min_u64(candidates->start_ns, LONGEST_GAP_NS);
        }
    }
    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        if (candidate->launch == first->launch) {
            candidate->considered = true;
            candidate->kept = fits && recent;
        }
    }
}

static void choose(struct candidate *candidates, size_t count) {
    for (size_t i = 0; i < count; i++)
        candidates[i].kept = false;
    for (size_t i = 0; i < count; i++)
        if (!candidates[i].considered && candidates[i].launch && candidates[i].job_key == candidates->job_key)
            consider_launch(candidates, count, &candidates[i]);
}

void keep_newest_job(struct path_list *list, size_t shared_from) {
    struct candidate *candidates = allocate(list->count * sizeof *candidates);
    bool *kept = allocate(list->count * sizeof *kept);
    for (size_t i = 0; i < list->count; i++) {
        show_progress("finding the newest job", i, list->count);
        candidates[i] = read_candidate(list, i, i >= shared_from);
    }
    show_progress("", 1, 1);
    sort_array(candidates, list->count, sizeof *candidates, newest_first);
    if (list->count && candidates->launch)
        choose(candidates, list->count);
    for (size_t i = 0; i < list->count; i++)
        kept[candidates[i].index] = candidates[i].kept;
    path_list_keep(list, kept);
    free(kept);
    free(candidates);
}
