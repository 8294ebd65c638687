/* Names the rank at the root of a job's stalls. */
#include "decoder/cuda/communicators.h"
#include "decoder/rules/nccl/compare.h"
#include "decoder/rules/nccl/origin.h"
#include "decoder/rules/nccl/stalls.h"
#include "decoder/rules/process/patience.h"
#include "decoder/rules/process/standing.h"
#include "decoder/rules/process/stop_request.h"
#include "decoder/stack/exception.h"
#include "decoder/stack/site.h"
#include "decoder/trace/activity.h"
#include "decoder/trace/signals.h"
#include "decoder/trace/stream.h"

#include <signal.h>

RULE(absent_rank, .id = "nccl.absent", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

RULE(ended_rank, .id = "nccl.rank-ended", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

RULE(unformed, .id = "nccl.unformed", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

RULE(deadlock, .id = "nccl.order", .grade = GRADE_LIKELY, .stage = STAGE_BUILT_IN);

RULE(unseen, .id = "nccl.unseen", .grade = GRADE_UNEXPLAINED, .stage = STAGE_BUILT_IN);

/* ---- Words ---- */

static const char *seconds_text(uint64_t ns) {
    return duration_text((double)ns / 1e9);
}

static const char *members_place(const struct groups *groups, const struct member *member, uint32_t site) {
    struct trace *trace = trace_open_or_warn(groups->job->processes[member->process].path);
    const char *place = trace ? origin_text(trace, site) : "";
    trace_release(trace);
    return place;
}

/* The operation that the waiter is in. */
static const char *awaited_text(const struct groups *groups, const struct stall *stall) {
    const char *ordinal = number((int64_t)stall->number + 1);
    if (stall->kind == STALL_FORMING)
        return text("the making of %s", group_text(stall->group));
    if (stall->kind != STALL_COLLECTIVE)
        return text("%s %s %s rank %" PRId64, stall->kind == STALL_SEND ? "send" : "receive", ordinal,
                    stall->kind == STALL_SEND ? "to" : "from", shown_rank(groups, stall->late_member));
    struct communicator entry;
    struct trace *trace = trace_open_or_warn(groups->job->processes[stall->waiter->process].path);
    bool is_kept = trace && communicator_read(trace, stall->waiter->index, &entry) <= stall->number;
    const char *what =
        is_kept ? text(" (%s)", operation_text(trace, &entry.collectives[stall->number % KEPT_COLLECTIVES])) : "";
    trace_release(trace);
    return text("collective %s of %s%s", ordinal, group_text(stall->group), what);
}

/* The same, as the late rank would have had to do it. */
static const char *missed_text(const struct groups *groups, const struct stall *stall) {
    if (stall->kind == STALL_FORMING || stall->kind == STALL_COLLECTIVE)
        return awaited_text(groups, stall);
    return text("%s %s %s rank %" PRId64, stall->kind == STALL_SEND ? "receive" : "send",
                number((int64_t)stall->number + 1), stall->kind == STALL_SEND ? "from" : "to",
                shown_rank(groups, stall->waiter));
}

static bool is_ahead(const struct stall *stall, const struct member *member) {
    return stall->kind == STALL_FORMING ||
           (stall->kind == STALL_COLLECTIVE ? member->count > stall->number : member == stall->waiter);
}

static const char *waiters_text(const struct groups *groups, const struct stall *stall) {
    bool *chosen = arena_allocate(&scratch, stall->group->count);
    for (size_t i = 0; i < stall->group->count; i++)
        chosen[i] = is_ahead(stall, &stall->group->members[i]);
    return ranks_text(groups, stall->group, chosen);
}

static int64_t late_rank(const struct groups *groups, const struct stall *stall) {
    return stall->late_member ? shown_rank(groups, stall->late_member) : groups->job->processes[stall->late].rank;
}

/* ---- One culprit ---- */

/* If the finding has no place yet, it gets that of the rank's last call before the others gave up. */
static void report_last_call(struct finding *finding, const struct stall *stall) {
    enum { CALLS_LOOKED_BACK = 20000 };
    const struct trace *trace = finding->trace;
    const char *name = NULL;
    uint64_t last_ns = 0, until = stall->waiter->owner->alive_ns;
    uint32_t site = 0;
    bool has_returned = true;
    struct stream *stream = stream_open(trace, 0);
    stream_skip_to_last(stream, CALLS_LOOKED_BACK);
    for (const struct call *call;
         (call = stream_next(stream)) && trace_time_ns(trace, call_start_ticks(call)) <= until;) {
        if (!call->record->depth && call_site(call) && !site_thread(trace, site_stack_id(trace, call_site(call)))) {
            site = call_site(call);
            name = call->function->name;
            last_ns = trace_time_ns(trace, call_start_ticks(call));
            has_returned = call_returned(call);
        }
    }
    stream_close(stream);
    if (name)
        report_detail(finding, "last", "its last logged call was %s%s, %s %s the others came%s", name,
                      finding->location.count ? origin_text(trace, site) : " there",
                      seconds_text(max_u64(last_ns, stall->step.ns) - min_u64(last_ns, stall->step.ns)),
                      last_ns > stall->step.ns ? "after" : "before", has_returned ? "" : "; it never returned");
    if (!finding->location.count)
        report_location(finding, site_stack(trace, site));
}

/* Shows where the late rank stood while the others waited, unless it has gone on since. */
static void report_late_ranks_stack(struct finding *finding, const struct stall *stall) {
    struct standing standing = standing_of(finding->trace);
    const char *words = standing_text(&standing);
    if (!standing.stack.count ||
        trace_activity(finding->trace).last_work_ns > stall->waiter->owner->alive_ns + HEARTBEAT_NS)
        return;
    struct stop_request request = trace_stop_request(finding->trace);
    if (request.time_ns && progress_may_wait_for_ranks(&standing.progress)) { /* in the collective of its handler */
        report_location(finding, request.stack);
        return;
    }
    if (words)
        report_detail(finding, "doing", "it was %s", words);
    if (pursuit_is(standing.progress.pursuit, "other") && standing.progress.pursuit->fix)
        report_fix(finding, "%s", standing.progress.pursuit->fix);
    report_standing(finding, &standing);
    if (standing.call)
        report_unfinished_kernels(finding);
}

static bool is_at_known_work(const struct groups *groups, size_t process) {
    struct trace *trace = process == NO_PROCESS ? NULL : trace_open_or_warn(groups->job->processes[process].path);
    if (!trace)
        return false;
    struct standing standing = standing_of(trace);
    trace_release(trace);
    return progress_is_known_work(&standing.progress);
}

/* Ranks may wait while one of them saves or compiles. A job that is ended from outside just then has not hung. */
static bool was_only_interrupted(const struct groups *groups, const struct stall *stall) {
    const struct process_summary *waiter = &groups->job->processes[stall->waiter->process];
    return !stall->late_has_ended && (waiter->was_stopped || waiter->signal == SIGKILL) &&
           is_at_known_work(groups, stall->late);
}

/* For a late rank that had finished its work, and so had fewer collectives to make than the waiter. */
static void report_fix_for_waiters_purpose(struct finding *finding, const struct groups *groups,
                                           const struct stall *stall) {
    struct trace *trace = trace_open_or_warn(groups->job->processes[stall->waiter->process].path);
    const char *fix = trace ? purpose_of(trace, stall->step.site)->if_alone : NULL;
    trace_release(trace);
    if (fix)
        report_fix(finding, "%s", fix);
}

static bool report_ended(struct finding *finding, const struct groups *groups, const struct stall *stall) {
    const struct process_summary *late = &groups->job->processes[stall->late];
    if (late->exception)
        report_location(finding, exception_stack(finding->trace));
    finding->time_ns = late->exception ? late->end_ns : groups->ranks[stall->late]->alive_ns;
    if (sender_text(trace_signal_sender(finding->trace)))
        report_detail(finding, "signal", "%s", trace_signal_text(finding->trace));
    if (late->ended_well) {
        report_fix(finding, "Give every rank the same number of steps, or keep the early one taking part, as "
                            "DistributedDataParallel's join() does.");
        report_fix_for_waiters_purpose(finding, groups, stall);
    } else if (!late->exception && !late->exited && (!late->signal || late->signal == SIGKILL)) {
        report_fix(finding,
                   "Read that rank's own output, and look in the system's log for a kill for lack of host memory.");
    }
    return report(finding, "rank %" PRId64 " went first: it %s, and never came to %s", late_rank(groups, stall),
                  late->exception ? text("ended with %s", late->exception) : late->fate, missed_text(groups, stall));
}

static bool report_absent(struct finding *finding, const struct groups *groups, const struct stall *stall) {
    bool is_running = groups->ranks[stall->late]->was_running && stall->waiter->owner->was_running;
    finding->time_ns = stall->step.ns + LONG_WAIT_NS;
    weaken_if(finding, is_running || !stall->waited_ns);
    if (stall->late_member && stall->late_member->state == COMMUNICATOR_CLOSED &&
        groups->ranks[stall->late]->alive_ns < stall->waiter->owner->alive_ns) {
        report_detail(finding, "note", "it has closed that communicator");
        report_fix_for_waiters_purpose(finding, groups, stall);
    }
    return report(finding, "rank %" PRId64 " %s to %s", late_rank(groups, stall),
                  is_running ? "has not come" : "never came", missed_text(groups, stall));
}

static void report_waiters(struct finding *finding, const struct groups *groups, const struct stall *stall) {
    report_detail(finding, "waiting", "%s%s, %s", waiters_text(groups, stall),
                  members_place(groups, stall->waiter, stall->step.site),
                  stall->waited_ns        ? text("for %s", seconds_text(stall->waited_ns))
                  : stall->late_has_ended ? "until the job ended"
                                          : "for a time that was not recorded");
}

static void report_other_late(struct finding *finding, const struct groups *groups, const struct stalls *stalls,
                              const struct stall *root) {
    int64_t *ranks = arena_allocate(&scratch, stalls->count * sizeof *ranks);
    size_t count = 0;
    for (const struct stall *stall = stalls->all; stall < stalls->all + stalls->count; stall++)
        if (stall->group == root->group && stall->kind == root->kind && stall->waiter == root->waiter &&
            stall->late != root->late)
            ranks[count++] = late_rank(groups, stall);
    if (count)
        report_detail(finding, "also", "%s did not come either", ranges_text("rank", ranks, count));
}

/* A rank that failed missed the collective for that reason, whatever came before. */
static bool may_have_finished(const struct process_summary *process) {
    return !process->exception && (!process->ended_badly || process->was_stopped);
}

static bool report_culprit(const struct groups *groups, const struct stalls *stalls, const struct stall *stall) {
    if (stall->kind == STALL_COLLECTIVE && may_have_finished(&groups->job->processes[stall->late]) &&
        find_extra_collective(groups, stall->group, stall->waiter, stall->late_member))
        return true;
    const struct rule *rule = stall->late_has_ended          ? &ended_rank
                              : stall->kind == STALL_FORMING ? &unformed
                                                             : &absent_rank;
    struct finding *finding =
        job_add_finding(groups->job, rule, stall->late == NO_PROCESS ? stall->waiter->process : stall->late);
    if (!finding)
        return false;
    if (stall->late == NO_PROCESS) {
        finding->grade = GRADE_LIKELY;
        report_location(finding, origin_stack(finding->trace, stall->step.site));
        finding->time_ns = stall->step.ns + LONG_WAIT_NS;
        report_detail(finding, "missing",
                      "those ranks never started, never came to it, or left their traces elsewhere");
        return report(finding, "%s never formed: %s joined, and no trace here shows its %s joining",
                      group_text(stall->group), waiters_text(groups, stall),
                      missing_ranks_text(stall->group) ?: "other ranks");
    }
    const struct rank *late = groups->ranks[stall->late];
    if (!stall->late_has_ended)
        report_late_ranks_stack(finding, stall);
    if (!stall->late_has_ended || !groups->job->processes[stall->late].exception)
        report_last_call(finding, stall);
    report_waiters(finding, groups, stall);
    report_other_late(finding, groups, stalls, stall);
    if (stall->kind != STALL_FORMING)
        report_missing_ranks(finding, stall->group);
    weaken_if(finding, late->is_remote || late->lacks_some || late->is_waiting || stall->waiter->in_graphs);
    return stall->late_has_ended ? report_ended(finding, groups, stall) : report_absent(finding, groups, stall);
}

/* ---- Ranks that wait for each other ---- */

static bool report_circle(const struct groups *groups, const struct stall *const *waits_in, const struct stall *start) {
    enum { MOST_SHOWN = 4 };
    for (size_t i = 0; i < groups->job->process_count; i++) /* this ends inside the circle */
        start = waits_in[start->late];
    struct finding *finding = job_add_finding(groups->job, &deadlock, start->waiter->process);
    const struct stall *stall = start;
    if (!finding)
        return false;
    report_location(finding, origin_stack(finding->trace, start->step.site));
    finding->time_ns = start->step.ns;
    for (size_t shown = 0; shown < MOST_SHOWN && (!shown || stall != start); shown++, stall = waits_in[stall->late])
        report_detail(finding, shown ? "" : "waiting", "rank %" PRId64 " in %s%s", shown_rank(groups, stall->waiter),
                      awaited_text(groups, stall), members_place(groups, stall->waiter, stall->step.site));
    return report(finding,
                  "rank %" PRId64 " and rank %" PRId64
                  " wait for each other%s, each in an operation that another has not come to",
                  shown_rank(groups, start->waiter), late_rank(groups, start),
                  waits_in[waits_in[start->late]->late] == start ? "" : " through other ranks");
}

/* How surely the stall's late rank is the culprit; 0 if it is not. A rank that itself waits is none, unless it has
 * ended for a reason of its own. Of those that have ended, the earliest counts most. */
static uint64_t suspicion_of(const struct groups *groups, const struct stall *stall,
                             const struct stall *const *waits_in) {
    enum { WITHOUT_TRACE = 1, IN_SOME_WAIT, ELSEWHERE };
    if (stall->late == NO_PROCESS)
        return WITHOUT_TRACE;
    const struct process_summary *late = &groups->job->processes[stall->late];
    bool has_own_exception = late->exception && !late->exception_is_about_gpu;
    if (stall->late_has_ended && (!waits_in[stall->late] || has_own_exception))
        return UINT64_MAX - groups->ranks[stall->late]->alive_ns;
    if (waits_in[stall->late])
        return 0;
    return groups->ranks[stall->late]->is_waiting ? IN_SOME_WAIT : ELSEWHERE;
}

/* For the finding that has just been added. */
static void excuse_live_wait(const struct groups *groups, const struct member *waiter, uint64_t waited_ns,
                             bool late_is_at_work) {
    struct finding_list *findings = groups->job->findings;
    if (waiter->owner->is_live)
        excuse_short_wait(&findings->findings[findings->count - 1], (double)waited_ns / 1e9,
                          late_is_at_work ? HOST_PATIENCE_SECONDS : GPU_PATIENCE_SECONDS);
}

static bool report_root(const struct groups *groups, const struct stalls *stalls) {
    const struct stall **waits_in = arena_allocate(&scratch, groups->job->process_count * sizeof(void *)), *root = NULL;
    for (const struct stall *stall = stalls->all; stall < stalls->all + stalls->count; stall++) {
        bool is_first_of_its_kind = stall == stalls->all || stall[-1].group != stall->group ||
                                    stall[-1].kind != stall->kind || stall[-1].waiter != stall->waiter;
        for (size_t i = 0; is_first_of_its_kind && i < stall->group->count; i++)
            if (is_ahead(stall, &stall->group->members[i]))
                waits_in[stall->group->members[i].process] = stall;
    }
    uint64_t best = 0;
    for (const struct stall *stall = stalls->all; stall < stalls->all + stalls->count; stall++) {
        uint64_t suspicion = suspicion_of(groups, stall, waits_in);
        if (suspicion > best) {
            root = stall;
            best = suspicion;
        }
    }
    if (root && was_only_interrupted(groups, root))
        return false;
    if (!(root ? report_culprit(groups, stalls, root) : report_circle(groups, waits_in, stalls->all)))
        return false;
    root = root ?: stalls->all;
    if (!root->late_has_ended)
        excuse_live_wait(groups, root->waiter, root->waited_ns, is_at_known_work(groups, root->late));
    return true;
}

/* ---- Ranks that agree, and still wait ---- */

static const struct step *latest_step(const struct member *member) {
    return member && member->count > member->oldest ? &member->steps[member->count - 1 - member->oldest] : NULL;
}

/* The two communicators that a waiting process used last, the later first. */
struct last_two {
    const struct member *members[2];
    const struct group *groups[2];
};

static struct last_two *find_last_two(const struct groups *groups) {
    struct last_two *all = arena_allocate(&scratch, groups->job->process_count * sizeof *all);
    for (const struct group *group = groups->all; group < groups->all + groups->count; group++) {
        for (const struct member *member = group->members; member < group->members + group->count; member++) {
            struct last_two *last = &all[member->process];
            if (!latest_step(member) || !member->owner->is_waiting)
                continue;
            if (!last->members[0] || latest_step(member)->ns > latest_step(last->members[0])->ns)
                *last = (struct last_two){{member, last->members[0]}, {group, last->groups[0]}};
            else if (!last->members[1] || latest_step(member)->ns > latest_step(last->members[1])->ns)
                *last = (struct last_two){{last->members[0], member}, {last->groups[0], group}};
        }
    }
    return all;
}

static bool has_waited_long(const struct member *member) {
    return member && member->owner->alive_ns >= latest_step(member)->ns + LONG_WAIT_NS;
}

static bool report_crossed(const struct groups *groups, const struct last_two *a, const struct last_two *b) {
    struct finding *finding = job_add_finding(groups->job, &deadlock, a->members[0]->process);
    if (!finding)
        return false;
    report_location(finding, origin_stack(finding->trace, latest_step(a->members[1])->site));
    finding->time_ns = latest_step(a->members[1])->ns;
    excuse_live_wait(groups, a->members[0], a->members[0]->owner->alive_ns - latest_step(a->members[0])->ns, false);
    for (const struct last_two *side = a; side; side = side == a ? b : NULL) {
        struct stall first = {.kind = STALL_COLLECTIVE,
                              .group = side->groups[1],
                              .waiter = side->members[1],
                              .number = side->members[1]->count - 1};
        report_detail(finding, side == a ? "waiting" : "", "rank %" PRId64 " began with %s%s",
                      shown_rank(groups, first.waiter), awaited_text(groups, &first),
                      members_place(groups, first.waiter, latest_step(first.waiter)->site));
    }
    return report(finding,
                  "rank %" PRId64 " and rank %" PRId64
                  " enqueued their last collectives on two communicators in opposite orders, and both waited",
                  shown_rank(groups, a->members[0]), shown_rank(groups, b->members[0]));
}

static bool report_unseen(const struct groups *groups, const struct group *group, const struct member *waiter) {
    struct finding *finding = job_add_finding(groups->job, &unseen, waiter->process);
    if (!finding)
        return false;
    report_location(finding, origin_stack(finding->trace, latest_step(waiter)->site));
    finding->time_ns = latest_step(waiter)->ns + LONG_WAIT_NS;
    excuse_live_wait(groups, waiter, waiter->owner->alive_ns - latest_step(waiter)->ns, false);
    return report(finding, "%s waited %s after collective %s of %s; there is no trace of its %s, so nothing shows why",
                  ranks_text(groups, group, NULL), seconds_text(waiter->owner->alive_ns - latest_step(waiter)->ns),
                  number((int64_t)waiter->count), group_text(group), missing_ranks_text(group));
}

static bool check_agreeing(const struct groups *groups) {
    const struct last_two *all = find_last_two(groups), *end = all + groups->job->process_count;
    for (const struct last_two *a = all; a < end; a++)
        for (const struct last_two *b = a + 1; b < end && a->groups[1] && has_waited_long(a->members[0]); b++)
            if (a->groups[0] == b->groups[1] && a->groups[1] == b->groups[0] && has_waited_long(b->members[0]))
                return report_crossed(groups, a, b);
    for (const struct last_two *last = all; last < end; last++)
        if (has_waited_long(last->members[0]) && last->groups[0]->count < (size_t)last->groups[0]->size &&
            missing_ranks_text(last->groups[0]))
            return report_unseen(groups, last->groups[0], last->members[0]);
    return false;
}

bool find_stall(const struct groups *groups) {
    struct stalls stalls = find_stalls(groups);
    bool found = stalls.count ? report_root(groups, &stalls) : check_agreeing(groups);
    free(stalls.all);
    return found;
}
