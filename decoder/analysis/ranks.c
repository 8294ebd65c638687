/* Which rank failed first, and which processes share a finding. */
#include "decoder/analysis/process_findings.h"
#include "decoder/rules/job_rule.h"

/* ---- Who leads ---- */

/* When the finding's call failed for good; 0 if it never returned, or if its process got over it. */
static uint64_t fatal_moment(const struct job *job, const struct finding *finding) {
    if (!finding_is_error(finding) || !finding->call.record || !call_failed(&finding->call) ||
        finding->rule->is_consequence)
        return 0;
    bool fatal = !finding_process(job, finding)->ended_well && !finding_was_outlived(finding);
    return fatal ? trace_time_ns(finding->trace, finding->call.start) : 0;
}

static bool leads_its_rank(const struct job *job, const struct finding *finding) {
    int64_t rank = finding_process(job, finding)->rank;
    for (const struct finding *other = job->findings->findings; other < finding; other++)
        if (finding_process(job, other)->rank == rank)
            return false;
    return rank >= 0;
}

/* Within a process an explained failure beats an earlier bare one. Between ranks, time decides: one rank's death
 * makes the others fail in ways that are easy to explain and beside the point. */
static void lead_with_first_rank(const struct job *job, const void *const *summaries) {
    (void)summaries;
    struct finding *findings = job->findings->findings, *first = findings;
    for (struct finding *finding = findings + 1; finding < findings + job->findings->count; finding++) {
        uint64_t moment = fatal_moment(job, finding);
        if (moment && moment < fatal_moment(job, first) && leads_its_rank(job, finding))
            first = finding;
    }
    struct finding leader = *first;
    memmove(findings + 1, findings, (size_t)(first - findings) * sizeof *findings);
    *findings = leader;
}

static bool has_error(const struct job *job, size_t process) {
    for (size_t i = 0; i < job->findings->count; i++) {
        const struct finding *finding = &job->findings->findings[i];
        for (size_t p = 0; p < finding->process_count; p++)
            if (finding->processes[p] == process)
                return finding_is_error(finding);
    }
    return false;
}

/* A rank that exits with an error of its own leaves no finding, but the others wait for it or fail after it. */
static void name_earlier_exit(const struct job *job, struct finding *root) {
    const struct process_summary *first = NULL;
    if (!root->call.record || !finding_is_error(root) || !job->findings_are_complete)
        return;
    bool failed = call_returned(&root->call);
    uint64_t failed_ns = failed ? trace_time_ns(root->trace, root->call.start) : UINT64_MAX;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process_summary *process = &job->processes[i];
        bool is_other_rank = process->rank >= 0 && process->rank != finding_process(job, root)->rank;
        bool is_earliest = process->end_ns && process->end_ns < (first ? first->end_ns : failed_ns);
        if (is_other_rank && process->ended_badly && !process->exception && is_earliest && !has_error(job, i))
            first = process;
    }
    if (!first)
        return;
    double seconds = (double)(failed_ns - first->end_ns) / 1e9;
    const char *earlier = failed ? text(" %s earlier", duration_text(seconds)) : "";
    report_detail(root, "before", "%s %s%s, with no GPU call to blame: read its output first", first->label,
                  first->fate, earlier);
}

/* ---- Groups ---- */

static const char *followers_text(const struct job *job, const struct finding *finding) {
    size_t count = finding->process_count - 1, workers = 0;
    int64_t *ranks = arena_allocate(&scratch, count * sizeof *ranks),
            *pids = arena_allocate(&scratch, count * sizeof *pids);
    bool ranked = true;
    for (size_t i = 0; i < count; i++) {
        const struct process_summary *other = &job->processes[finding->processes[i + 1]];
        ranks[i] = other->rank;
        pids[i] = other->pid;
        ranked &= other->rank >= 0;
        workers += other->is_worker;
    }
    if (!ranked)
        return ranges_text("pid", pids, count);
    return workers == count ? text("%s of %s", counted((int64_t)count, "worker"), ranges_text("rank", ranks, count))
                            : ranges_text("rank", ranks, count);
}

/* Whether a group is just those of one host, in a job that has other hosts. */
static bool is_one_host(const struct job *job, const struct finding *finding) {
    const char *host = finding_process(job, finding)->host;
    for (size_t i = 1; i < finding->process_count; i++)
        if (!same_text(job->processes[finding->processes[i]].host, host))
            return false;
    for (size_t i = 0; i < job->process_count; i++)
        if (!same_text(job->processes[i].host, host))
            return true;
    return false;
}

static const char *peers_text(const struct job *job, const struct process_summary *process) {
    int64_t peers = 0;
    for (size_t i = 0; i < job->process_count; i++)
        peers += are_peers(process, &job->processes[i]);
    const char *noun = process->is_worker ? "worker" : process->rank >= 0 ? "rank" : "process";
    return peers > 1 ? text(", alone of %s", counted(peers, noun)) : "";
}

static void describe_group(const struct job *job, struct finding *finding) {
    const struct process_summary *first = finding_process(job, finding);
    const char *who = first->is_worker ? text("a child of pid %u: %s", first->parent, first->label) : first->label;
    if (finding->process_count == 1)
        report_detail(finding, "in", "%s%s", who, peers_text(job, first));
    else
        report_detail(finding, "in", "%s first, then %s%s", who, followers_text(job, finding),
                      is_one_host(job, finding) ? text("; all on %s", first->host) : "");
}

/* The default folder keeps every run, and people name it whole. */
static void note_other_runs(const struct job *job, struct finding *root) {
    const struct process_summary *own = finding_process(job, root);
    for (size_t i = 0; own->rank >= 0 && i < job->process_count; i++) {
        const struct process_summary *other = &job->processes[i];
        if (other->rank == own->rank && !same_text(other->job, own->job)) {
            report_detail(root, "note", "these traces are of several runs; choose one with --job");
            return;
        }
    }
}

/* ---- The rules ---- */

static void describe_groups(const struct job *job, const void *const *summaries) {
    (void)summaries;
    for (size_t i = 0; i < job->findings->count; i++) {
        struct arena mark = scratch;
        describe_group(job, &job->findings->findings[i]);
        arena_rewind(&scratch, mark);
    }
}

static void add_notes(const struct job *job, const void *const *summaries) {
    (void)summaries;
    name_earlier_exit(job, job->findings->findings);
    note_other_runs(job, job->findings->findings);
}

JOB_RULE(first_rank, .stage = JOB_STAGE_LEAD, .check = lead_with_first_rank);
JOB_RULE(groups, .stage = JOB_STAGE_WHO, .check = describe_groups);
JOB_RULE(root_cause_notes, .stage = JOB_STAGE_NOTES, .check = add_notes);
