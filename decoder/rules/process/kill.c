/* A job that a signal ended, when nothing had gone wrong in it. */
#include "decoder/rules/process/ends.h"
#include "decoder/rules/process/stop_request.h"
#include "decoder/trace/activity.h"
#include "decoder/trace/fate.h"
#include "decoder/trace/process.h"

#include <math.h>
#include <signal.h>

/* Slurm's warning signal may come some minutes early, but the end comes no sooner than this before its time. */
#define TIME_LIMIT_SLACK_SECONDS 90.0
/* A shorter time without GPU work is not worth telling. */
#define SHORTEST_IDLE_SECONDS 2.0

RULE(process_killed, .id = "process.killed", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

/* ---- Why ---- */

/* Negative if Slurm gave no end. */
static double seconds_left_in_slurm(const struct trace *trace) {
    const char *end_time = trace_variable(trace, "SLURM_JOB_END_TIME");
    uint64_t seconds = end_time ? strtoull(end_time, NULL, 10) : 0;
    if (!seconds || seconds > UINT32_MAX)
        return -1;
    return seconds_between(trace_last_alive_ns(trace), seconds * 1000000000);
}

bool was_at_time_limit(const struct trace *trace) {
    double left = seconds_left_in_slurm(trace);
    return same_text(trace_signal_sender(trace).name, "timeout") || (left >= 0 && left <= TIME_LIMIT_SLACK_SECONDS);
}

struct reason {
    const char *words, *fix;
};

static const struct reason time_limit = {"at its time limit",
                                         "Ask for more time, or save checkpoints and resume from them."};

static struct reason reason_by_signal(int signal, struct sender sender) {
    switch (signal) {
    case SIGHUP:
        return (struct reason){"as when its terminal is closed",
                               "Run the job under tmux, setsid or a scheduler. torchrun does not honour nohup."};
    case SIGINT:
    case SIGQUIT:
        return (struct reason){sender.kind == SENDER_KERNEL ? "from its terminal's keyboard" : NULL, NULL};
    case SIGXCPU:
        return (struct reason){"at its limit of CPU time",
                               "Raise `ulimit -t`, or run the job on a node that allows more."};
    case SIGXFSZ:
        return (struct reason){"at its limit of file size", "Raise `ulimit -f`."};
    case SIGALRM:
        return (struct reason){sender.kind == SENDER_KERNEL ? "from a timer that nothing handled" : NULL,
                               "Cancel the alarm, or handle the signal."};
    case SIGPIPE:
        return (struct reason){"as it wrote to a pipe or a socket that nobody reads", "Find why the reader ended."};
    case SIGUSR1:
    case SIGUSR2:
        return (struct reason){"which it has no handler for",
                               "A scheduler can warn of the end with this signal. Handle it, or do not ask for it."};
    default:
        return (struct reason){0};
    }
}

static struct reason reason_of(const struct trace *trace) {
    struct sender sender = trace_signal_sender(trace);
    struct reason reason = reason_by_signal(trace_fatal_signal(trace), sender);
    double left = seconds_left_in_slurm(trace);
    if (reason.words)
        return reason;
    if (was_at_time_limit(trace))
        return time_limit;
    if (same_text(sender.name, "raylet"))
        return (struct reason){NULL, "Read the output of Ray's driver. Ray ends a worker when its driver has ended or "
                                     "asks for that, and when the node is short of memory."};
    if (same_text(sender.name, "slurmstepd") && left > 0)
        return (struct reason){text("%s before its time limit", duration_text(left)),
                               "It was cancelled or preempted, or another of its tasks failed. `sacct` says which."};
    return reason;
}

const char *kill_reason(const struct trace *trace) {
    return reason_of(trace).words;
}

/* ---- The report ---- */

static const char *doing_text(const struct standing *standing, const struct end_summary *end) {
    const char *words = standing_text(standing);
    if (!end->is_watched)
        return "";
    if (end->progress.idle_s >= SHORTEST_IDLE_SECONDS)
        return text(", after %s without GPU work%s", duration_text(end->progress.idle_s),
                    words ? text("; it was %s", words) : "");
    return words && pursuit_is(end->progress.pursuit, "compiling work") ? text(", while it was %s", words)
                                                                        : ", while it was at work";
}

/* An endless loop looks like any other work on the host. */
static bool may_have_been_looping(const struct trace *trace, const struct progress *progress) {
    enum { SHORTEST_SECONDS = 5 };
    bool is_busy = progress->is_computing || progress->busy_child_count;
    return is_busy && !pursuit_is(progress->pursuit, "compiling work") && progress->idle_s >= SHORTEST_SECONDS &&
           progress->idle_s > trace_activity(trace).longest_pause_s;
}

/* Other threads or processes were at work, so it is no hang. But they may have had nothing to do with the wait. */
static bool may_have_been_waiting_in_vain(const struct trace *trace, const struct progress *progress) {
    enum { SHORTEST_SECONDS = 10 };
    return pursuit_is(progress->pursuit, "lock other") && progress->pursuit->fix &&
           progress->unmoved_s >= progress->idle_s / 2 &&
           progress->idle_s >= fmax(SHORTEST_SECONDS, 2 * trace_activity(trace).longest_pause_s);
}

static bool another_rank_timed_out(const struct job_ends *all, size_t process) {
    for (size_t i = 0; i < all->job->process_count; i++) {
        const struct process_summary *other = &all->job->processes[i];
        if (all->ends[i]->kind == END_GAVE_UP && !other->was_stopped && other->exception &&
            other->end_ns < all->ends[process]->time_ns && progress_may_wait_for_ranks(&all->ends[i]->progress))
            return !progress_may_wait_for_ranks(&all->ends[process]->progress);
    }
    return false;
}

/* The most specific advice comes first. NULL leaves the rule's own. */
static const char *fix_for_kill(const struct trace *trace, const struct job_ends *all, size_t process) {
    const struct progress *progress = &all->ends[process]->progress;
    bool is_sigkill = !trace_fatal_signal(trace) || trace_fatal_signal(trace) == SIGKILL;
    bool may_have_lacked_time = !is_sigkill || was_at_time_limit(trace);
    if (another_rank_timed_out(all, process))
        return "Another rank timed out while it waited for this one. Shorten what this rank does alone, do it before "
               "the ranks meet, or make the timeout longer.";
    if (may_have_lacked_time && may_have_been_waiting_in_vain(trace, progress))
        return text("%s If that wait is expected, give the job more time.", progress->pursuit->fix);
    if (may_have_lacked_time && may_have_been_looping(trace, progress))
        return "If the work on the host should not take that long, look for a loop that does not end at the line "
               "shown, such as one over an empty loader. Otherwise, give the job more time.";
    const char *fix_for_reason = reason_of(trace).fix;
    if (fix_for_reason || !is_sigkill)
        return fix_for_reason;
    return "Find who sent it: a scheduler's or a container's limit, a memory monitor, or a person. The scheduler's "
           "log and the system's log say so.";
}

static void report_kill(struct finding *finding, const struct job_ends *all, size_t process) {
    const struct trace *trace = finding->trace;
    const struct end_summary *end = all->ends[process];
    const struct process_summary *summary = &all->job->processes[process];
    const struct process_summary *sender = process_with_pid(all->job, summary, end->sender);
    struct standing standing = standing_of(trace);
    const char *reason = kill_reason(trace);
    const char *how = trace_signal_text(trace);
    const char *fix = fix_for_kill(trace, all, process);
    if (!trace_fatal_signal(trace)) {
        finding->grade = GRADE_LIKELY;
        how = "SIGKILL";
        report_source(finding, "measured: it is gone, with no exit and no signal that can be caught");
    }
    if (fix)
        report_fix(finding, "%s", fix);
    report(finding, "%s was %skilled by %s%s%s", subject_text(summary), trace_fatal_signal(trace) ? "" : "probably ",
           how, reason ? text(", %s", reason) : "", doing_text(&standing, end));
    if (!trace_fatal_signal(trace))
        report_detail(
            finding, "note",
            "nobody noted its end. SIGKILL gives the exit status 137; with 139, the stack of a thread overflowed");
    if (end->progress.idle_s < SHORTEST_IDLE_SECONDS)
        standing.threads.count = 0;
    report_standing(finding, &standing);
    if (!finding->location.user || !frame_is_users(finding->location.user))
        report_last_launch(finding);
    if (pursuit_is(end->progress.pursuit, "rendezvous"))
        report_ranks_without_trace(finding, all->job);
    if (end->progress.idle_s >= SHORTEST_IDLE_SECONDS)
        report_other_ranks(finding, all, process);
    if (sender)
        report_detail(finding, "sender", "%s passed it on, and itself %s", sender->label,
                      sender->exception ? text("ended with %s", sender->exception) : sender->fate);
    if (end->progress.idle_s >= SHORTEST_IDLE_SECONDS && trace_activity(trace).longest_pause_s)
        report_detail(finding, "pauses", "its longest before was %s",
                      duration_text(trace_activity(trace).longest_pause_s));
}

static void report_stop_request(struct finding *finding, const struct process_summary *process) {
    struct stop_request request = trace_stop_request(finding->trace);
    bool is_at_limit = was_at_time_limit(finding->trace);
    finding->time_ns = request.time_ns;
    report(finding, "%s %s%s", subject_text(process), request.event, is_at_limit ? ", at its time limit" : "");
    if (request.stack.count)
        report_location(finding, request.stack);
    report_detail(finding, "then", "%s", request.sequel);
    report_source(finding, "measured: what the job did about the signal");
    if (is_at_limit)
        report_fix(finding, "%s", time_limit.fix);
}

/* ---- The job ---- */

static bool has_run_another_program(const struct job *job, const struct process_summary *process) {
    for (const struct process_summary *other = job->processes; other < job->processes + job->process_count; other++)
        if (other->pid == process->pid && other->start_ns > process->start_ns && same_text(other->host, process->host))
            return true;
    return false;
}

/* A job's processes end each other too, as a pool does its workers. */
static bool was_killed_from_outside(const struct job_ends *all, size_t process) {
    const struct process_summary *summary = &all->job->processes[process];
    const struct end_summary *end = all->ends[process];
    if (end->kind != END_BY_KILL || end->was_dismissed || summary->exception || summary->recovered_ns > end->time_ns)
        return false;
    const struct process_summary *sender = process_with_pid(all->job, summary, end->sender);
    return (!sender || sender->was_stopped) && (summary->signal || !has_run_another_program(all->job, summary));
}

/* Of processes that were killed together, the one that was getting on with the work tells most. */
static bool tells_more(const struct job_ends *all, size_t process, size_t other) {
    enum { TOGETHER_SECONDS = 2 };
    const struct end_summary *a = all->ends[process], *b = all->ends[other];
    if (a->has_worked != b->has_worked)
        return a->has_worked;
    bool were_together =
        seconds_between(a->time_ns, b->time_ns) + seconds_between(b->time_ns, a->time_ns) < TOGETHER_SECONDS;
    if (were_together && progress_is_known_work(&a->progress) != progress_is_known_work(&b->progress))
        return progress_is_known_work(&a->progress);
    if (were_together && progress_may_wait_for_ranks(&a->progress) != progress_may_wait_for_ranks(&b->progress))
        return progress_may_wait_for_ranks(&b->progress);
    return a->time_ns < b->time_ns;
}

/* ANY_PROCESS if there is none, or if the job ended well all the same. */
static size_t first_told_to_stop(const struct job *job) {
    size_t first = ANY_PROCESS;
    bool has_ended_well = true;
    for (size_t i = 0; i < job->process_count; i++) {
        const struct process_summary *process = &job->processes[i];
        has_ended_well &= process->ended_well || process->is_worker;
        if (process->stop_request_ns && process->recovered_ns != WHOLLY_RECOVERED &&
            (first == ANY_PROCESS || process->stop_request_ns < job->processes[first].stop_request_ns))
            first = i;
    }
    return has_ended_well ? ANY_PROCESS : first;
}

/* A launcher sends SIGTERM to the other ranks once one has failed or was killed. */
static bool ended_before_stop_request(const struct job_ends *all, size_t process) {
    const struct process_summary *summary = &all->job->processes[process];
    uint64_t stop_ns = job_stop_request_ns(all->job, process);
    if (summary->is_worker || summary->stop_request_ns || summary->recovered_ns == WHOLLY_RECOVERED)
        return false;
    return (summary->exception || summary->ended_badly) && ended_by(summary, stop_ns);
}

static bool find_stop_request(const struct job_ends *all) {
    size_t first = first_told_to_stop(all->job);
    for (size_t i = 0; first != ANY_PROCESS && i < all->job->process_count; i++)
        if (ended_before_stop_request(all, i))
            return false;
    struct finding *finding = first == ANY_PROCESS ? NULL : job_add_finding(all->job, &process_killed, first);
    if (finding)
        report_stop_request(finding, &all->job->processes[first]);
    return finding != NULL;
}

void find_kill(const struct job_ends *all) {
    const struct job *job = all->job;
    bool *is_victim = arena_allocate(&scratch, job->process_count);
    size_t first = ANY_PROCESS;
    if (known_cause(job, ANY_PROCESS) || find_stop_request(all))
        return;
    for (size_t i = 0; i < job->process_count; i++)
        if ((is_victim[i] = was_killed_from_outside(all, i)) && (first == ANY_PROCESS || tells_more(all, i, first)))
            first = i;
    if (first == ANY_PROCESS || (follows_a_failure(all, first) && !another_rank_timed_out(all, first)))
        return;
    struct finding *finding = add_end_finding(all, &process_killed, first);
    if (!finding)
        return;
    report_kill(finding, all, first);
    for (size_t i = 0; i < job->process_count; i++) {
        if (!is_victim[i])
            continue;
        finding->time_ns = min_u64(finding->time_ns, all->ends[i]->time_ns);
        if (i != first && are_peers(&job->processes[i], &job->processes[first]))
            APPEND(finding->processes, finding->process_count) = i;
    }
}
