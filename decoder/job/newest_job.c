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

struct member {
    size_t index;     /* in the list of paths */
    uint64_t launch;  /* 0 if the trace is no candidate */
    uint64_t kinship; /* equal for launches that may be one job */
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

static void describe_member(struct member *member, const struct trace *trace) {
    const char *job = trace_job(trace), *run = trace_variable(trace, "GPUSHIM_RUN"), *size = world_size(trace);
    bool ranked = trace_rank(trace) >= 0, named = matches("slurm* mpi* torchrun*", job);
    bool guessed = ranked && !named && *size;
    member->launch =
        digest_of(!ranked ? job
                  : run   ? text("%s %s %s", job, run, trace_process_text(trace, "host"))
                          : text("%s %s %" PRId64 ".%" PRId64, job, trace_process_text(trace, "host"),
                                 trace_process_int(trace, "root"), trace_process_int(trace, "root_started")));
    member->kinship = digest_of(text("%s %s", guessed ? trace_process_text(trace, "folder") : job, size));
    member->rank = trace_rank(trace);
    member->start_ns = trace->file.header.start_ns;
    member->end_ns = guessed ? trace_time_ns(trace, trace_latest_ticks(trace)) : UINT64_MAX;
}

static struct member read_member(const struct path_list *list, size_t index, bool only_from_here) {
    struct arena mark = scratch;
    char here[PATH_MAX];
    struct member member = {.index = index};
    struct trace *trace = trace_open_facts(list->paths[index], &(const char *){NULL});
    if (trace &&
        (!only_from_here || (getcwd(here, sizeof here) && same_text(here, trace_process_text(trace, "folder")))))
        describe_member(&member, trace);
    member.kept = !trace && !only_from_here;
    trace_release(trace);
    arena_rewind(&scratch, mark);
    return member;
}

static int newest_first(const void *left, const void *right) {
    return COMPARE(((const struct member *)right)->start_ns, ((const struct member *)left)->start_ns);
}

static bool is_taken(const struct member *members, size_t count, int64_t rank) {
    for (size_t i = 0; rank >= 0 && i < count; i++)
        if (members[i].kept && members[i].rank == rank)
            return true;
    return false;
}

static void consider_launch(struct member *members, size_t count, const struct member *first) {
    bool fits = true, recent = false;
    for (const struct member *member = first; member < members + count; member++) {
        if (member->launch == first->launch) {
            fits = fits && !is_taken(members, count, member->rank);
            recent |= member->end_ns >= members->start_ns - min_u64(members->start_ns, LONGEST_GAP_NS);
        }
    }
    for (struct member *member = members; member < members + count; member++) {
        if (member->launch == first->launch) {
            member->considered = true;
            member->kept = fits && recent;
        }
    }
}

static void choose(struct member *members, size_t count) {
    for (size_t i = 0; i < count; i++)
        members[i].kept = false;
    for (size_t i = 0; i < count; i++)
        if (!members[i].considered && members[i].launch && members[i].kinship == members->kinship)
            consider_launch(members, count, &members[i]);
}

void keep_newest_job(struct path_list *list, size_t shared_from) {
    struct member *members = allocate(list->count * sizeof *members);
    bool *kept = allocate(list->count * sizeof *kept);
    for (size_t i = 0; i < list->count; i++) {
        show_progress("finding the newest job", i, list->count);
        members[i] = read_member(list, i, i >= shared_from);
    }
    show_progress("", 1, 1);
    sort_array(members, list->count, sizeof *members, newest_first);
    if (list->count && members->launch)
        choose(members, list->count);
    for (size_t i = 0; i < list->count; i++)
        kept[members[i].index] = members[i].kept;
    path_list_keep(list, kept);
    free(kept);
    free(members);
}
