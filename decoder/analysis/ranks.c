/* Which rank failed first, and which processes share a finding. */
#include "decoder/analysis/ranks.h"

#include "decoder/analysis/process_findings.h"

enum { MOST_RANGES = 12 };

static const struct process_summary *process_of(const struct diagnosis *diagnosis, const struct finding *finding) {
    return &diagnosis->processes[finding->processes[0]];
}

/* A loader's workers inherit their rank's variables. */
static void mark_workers(struct diagnosis *diagnosis) {
    const struct process_summary *end = diagnosis->processes + diagnosis->process_count;
    for (struct process_summary *child = diagnosis->processes; child < end; child++)
        for (const struct process_summary *parent = diagnosis->processes; parent < end; parent++)
            child->is_worker |= parent != child && parent->pid == child->parent && parent->rank == child->rank &&
                                same_text(parent->host, child->host);
}

bool are_peers(const struct process_summary *a, const struct process_summary *b) {
    return a->is_worker == b->is_worker && (a->rank >= 0) == (b->rank >= 0) &&
           (a->rank >= 0 || same_text(a->program, b->program));
}

/* ---- Who leads ---- */

/* When the finding's call failed for good; 0 if it never returned, or if its process got over it. */
static uint64_t fatal_moment(const struct diagnosis *diagnosis, const struct finding *finding) {
    bool fatal = finding_is_error(finding) && finding->call.record && call_failed(&finding->call) &&
                 !process_of(diagnosis, finding)->ended_well && !finding_was_outlived(finding);
    return fatal ? trace_time_ns(finding->trace, finding->call.start) : 0;
}

static bool leads_its_rank(const struct diagnosis *diagnosis, const struct finding *finding) {
    int64_t rank = process_of(diagnosis, finding)->rank;
    for (const struct finding *other = diagnosis->findings.findings; other < finding; other++)
        if (process_of(diagnosis, other)->rank == rank)
            return false;
    return rank >= 0;
}

/* Within a process an explained failure beats an earlier bare one. Between ranks, time decides: one rank's death
 * makes the others fail in ways that are easy to explain and beside the point. */
static void lead_with_first_rank(struct diagnosis *diagnosis) {
    struct finding *findings = diagnosis->findings.findings, *first = findings;
    for (struct finding *finding = findings + 1; finding < findings + diagnosis->findings.count; finding++) {
        uint64_t moment = fatal_moment(diagnosis, finding);
        if (moment && moment < fatal_moment(diagnosis, first) && leads_its_rank(diagnosis, finding))
            first = finding;
    }
    struct finding leader = *first;
    memmove(findings + 1, findings, (size_t)(first - findings) * sizeof *findings);
    *findings = leader;
}

static bool has_error(const struct diagnosis *diagnosis, size_t process) {
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        for (size_t p = 0; p < diagnosis->findings.findings[i].process_count; p++)
            if (diagnosis->findings.findings[i].processes[p] == process)
                return finding_is_error(&diagnosis->findings.findings[i]);
    return false;
}

/* A rank that dies of a Python exception leaves no finding, but the others wait for it or fail after it. */
static void name_earlier_exit(const struct diagnosis *diagnosis, struct finding *root) {
    const struct process_summary *first = NULL;
    if (!root->call.record || !finding_is_error(root) || diagnosis->left_out)
        return;
    uint64_t before = call_returned(&root->call) ? trace_time_ns(root->trace, root->call.start) : UINT64_MAX;
    for (size_t i = 0; i < diagnosis->process_count; i++) {
        const struct process_summary *process = &diagnosis->processes[i];
        if (process->rank >= 0 && process->rank != process_of(diagnosis, root)->rank && process->ended_badly &&
            process->end_ns && process->end_ns < (first ? first->end_ns : before) && !has_error(diagnosis, i))
            first = process;
    }
    if (first)
        report_detail(
            root, "before", "%s %s%s, with no GPU call to blame: read its output first", first->label, first->fate,
            before == UINT64_MAX ? "" : text(" %s earlier", duration_text((double)(before - first->end_ns) / 1e9)));
}

/* ---- Groups ---- */

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* "ranks 0-2, 5" */
static const char *ranges_text(const char *noun, int64_t *numbers, size_t count) {
    const char *list = "";
    sort_array(numbers, count, sizeof *numbers, by_value);
    for (size_t first = 0, last = 0, ranges = 0; first < count; first = ++last, ranges++) {
        if (ranges == MOST_RANGES)
            return text("%ss %s, ... (%s in all)", noun, list, number((int64_t)count));
        while (last + 1 < count && numbers[last + 1] - numbers[last] <= 1)
            last++;
        list = joined(list, ", ",
                      numbers[first] == numbers[last] ? text("%" PRId64, numbers[first])
                                                      : text("%" PRId64 "-%" PRId64, numbers[first], numbers[last]));
    }
    return text("%s%s %s", noun, numbers[0] == numbers[count - 1] ? "" : "s", list);
}

static const char *followers_text(const struct diagnosis *diagnosis, const struct finding *finding) {
    size_t count = finding->process_count - 1, workers = 0;
    int64_t *ranks = arena_allocate(&scratch, count * sizeof *ranks),
            *pids = arena_allocate(&scratch, count * sizeof *pids);
    bool ranked = true;
    for (size_t i = 0; i < count; i++) {
        const struct process_summary *other = &diagnosis->processes[finding->processes[i + 1]];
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
static bool is_one_host(const struct diagnosis *diagnosis, const struct finding *finding) {
    const char *host = process_of(diagnosis, finding)->host;
    for (size_t i = 1; i < finding->process_count; i++)
        if (!same_text(diagnosis->processes[finding->processes[i]].host, host))
            return false;
    for (size_t i = 0; i < diagnosis->process_count; i++)
        if (!same_text(diagnosis->processes[i].host, host))
            return true;
    return false;
}

static const char *peers_text(const struct diagnosis *diagnosis, const struct process_summary *process) {
    int64_t peers = 0;
    for (size_t i = 0; i < diagnosis->process_count; i++)
        peers += are_peers(process, &diagnosis->processes[i]);
    const char *noun = process->is_worker ? "worker" : process->rank >= 0 ? "rank" : "process";
    return peers > 1 ? text(", alone of %s", counted(peers, noun)) : "";
}

static void describe_group(const struct diagnosis *diagnosis, struct finding *finding) {
    const struct process_summary *first = process_of(diagnosis, finding);
    const char *who = first->is_worker ? text("a child of pid %u: %s", first->parent, first->label) : first->label;
    if (finding->process_count == 1)
        report_detail(finding, "in", "%s%s", who, peers_text(diagnosis, first));
    else
        report_detail(finding, "in", "%s first, then %s%s", who, followers_text(diagnosis, finding),
                      is_one_host(diagnosis, finding) ? text("; all on %s", first->host) : "");
}

/* The default folder keeps every run, and people name it whole. */
static void note_other_runs(const struct diagnosis *diagnosis, struct finding *root) {
    const struct process_summary *own = process_of(diagnosis, root);
    for (size_t i = 0; own->rank >= 0 && i < diagnosis->process_count; i++) {
        const struct process_summary *other = &diagnosis->processes[i];
        if (other->rank == own->rank && !same_text(other->job, own->job)) {
            report_detail(root, "note", "these traces are of several runs; without a PATH, only the newest is read");
            return;
        }
    }
}

void describe_ranks(struct diagnosis *diagnosis) {
    if (diagnosis->process_count < 2 || !diagnosis->findings.count)
        return;
    mark_workers(diagnosis);
    lead_with_first_rank(diagnosis);
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        struct arena mark = scratch;
        describe_group(diagnosis, &diagnosis->findings.findings[i]);
        describe_differences(diagnosis, &diagnosis->findings.findings[i]);
        arena_rewind(&scratch, mark);
    }
    name_earlier_exit(diagnosis, diagnosis->findings.findings);
    note_other_runs(diagnosis, diagnosis->findings.findings);
}
