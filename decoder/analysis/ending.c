#include "decoder/analysis/ending.h"

#include "decoder/analysis/process_findings.h"

static bool has_failed(const struct process_summary *process) {
    return process->ended_badly || (process->exception && !process->ended_well) || process->last_wait;
}

/* A signal's moment is seldom known, and a launcher sends one to every rank once the first has failed. */
static uint64_t moment_of(const struct process_summary *process) {
    return process->exception ? process->exception_ns : process->exited ? process->end_ns : UINT64_MAX;
}

/* A launcher or a script that only passes a child's failure on ends after it, and so never comes first. */
static const struct process_summary *first_to_fail(const struct diagnosis *diagnosis,
                                                   const struct process_summary *after) {
    const struct process_summary *first = NULL;
    for (const struct process_summary *process = diagnosis->processes;
         process < diagnosis->processes + diagnosis->process_count; process++)
        if (has_failed(process) && process != after && (!first || moment_of(process) < moment_of(first)))
            first = process;
    return first;
}

static const char *how_it_ended(const struct process_summary *process) {
    if (process->exception)
        return text("ended with %s%s", process->exception,
                    process->exception_place ? text(" at %s", process->exception_place) : "");
    return process->last_wait ? text("%s %s", process->fate, process->last_wait) : process->fate;
}

/* Whether an error that its process did not get over came before that moment. */
static bool gpu_failure_precedes(const struct diagnosis *diagnosis, const struct process_summary *first) {
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.findings[i];
        bool is_own = false, failed = finding->call.record && call_returned(&finding->call);
        for (size_t p = 0; p < finding->process_count; p++)
            is_own |= &diagnosis->processes[finding->processes[p]] == first;
        bool survived =
            finding->rule->stage != STAGE_FATAL && finding_was_outlived(finding) && !first->exception_is_about_gpu;
        bool is_earlier = failed ? trace_time_ns(finding->trace, finding->call.start) < moment_of(first)
                                 : !finding->call.record || moment_of(first) == UINT64_MAX;
        if (finding_is_error(finding) && !survived && (is_own || is_earlier))
            return true;
    }
    return false;
}

static const struct process_summary *silent_rank(const struct diagnosis *diagnosis) {
    for (size_t i = 0; i < diagnosis->process_count; i++) {
        const struct process_summary *process = &diagnosis->processes[i];
        if (process->rank >= 0 && !process->is_worker && !process->exited && !process->exception &&
            !process->is_running)
            return process;
    }
    return NULL;
}

static const char *others_text(const struct diagnosis *diagnosis, const struct process_summary *first) {
    const struct process_summary *next = first_to_fail(diagnosis, first), *silent = silent_rank(diagnosis);
    if (first->lost_a_peer && silent)
        return text(" That may only follow from %s, which %s.", silent->label, silent->fate);
    if (!next || next->rank < 0 || next->rank == first->rank || moment_of(first) == UINT64_MAX)
        return "";
    if (moment_of(next) == UINT64_MAX)
        return text(" Rank %" PRId64 " %s.", next->rank, next->fate);
    return text(" It was the first: rank %" PRId64 " followed %s later%s.", next->rank,
                duration_text((double)(moment_of(next) - moment_of(first)) / 1e9),
                next->lost_a_peer ? ", having lost a peer" : "");
}

void describe_ending(struct diagnosis *diagnosis) {
    const struct process_summary *first = first_to_fail(diagnosis, NULL);
    if (!first || (!first->exception && (!first->last_wait || gpu_failure_precedes(diagnosis, first))))
        return;
    struct ending *ending = &diagnosis->ending;
    ending->process = first;
    ending->leads = !gpu_failure_precedes(diagnosis, first);
    ending->is_unrelated = ending->leads && !first->exception_is_about_gpu;
    const char *verdict = !ending->leads      ? ""
                          : !first->exception ? " Nothing shows that it hung, and no GPU failure led to it."
                          : ending->is_unrelated && !first->lost_a_peer
                              ? " No GPU failure led to it."
                              : " No recorded GPU call failed on the way to it.";
    ending->text = arena_copy_text(&diagnosis->arena, text("%s %s.%s%s", first->label, how_it_ended(first), verdict,
                                                           ending->leads ? others_text(diagnosis, first) : ""));
}
