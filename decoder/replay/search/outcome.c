/* The outcome of a replay, in words and as JSON. */
#include "decoder/replay/search/replay.h"
#include "decoder/report/json.h"

enum { LOG_LINES_SHOWN = 3 };

static const char *ending_text(const struct trial *trial) {
    const struct attempt *attempt = &trial->attempt;
    if (attempt->end != ATTEMPT_RETURNED)
        return attempt->end == ATTEMPT_CRASHED ? text("the library crashed (%s)", attempt->reason) : attempt->reason;
    if (attempt->status)
        return text("it returned %s", trial->status_name);
    return attempt->fault ? text("its kernel failed with %s", status_name(API_CUDA, 1, attempt->fault))
                          : "it found nothing";
}

static const char *trial_text(const struct trial *trial, bool is_alone) {
    const struct attempt *attempt = &trial->attempt;
    switch (trial->verdict) {
    case TRIAL_REPRODUCED:
        if (attempt->end == ATTEMPT_RETURNED)
            return text("fails again on %s%s", trial->library, attempt->found_nothing ? ", finding nothing" : "");
        return text("fails again on %s: %s", trial->library, ending_text(trial));
    case TRIAL_FAILS_OTHERWISE:
        return text("fails in another way on %s: %s", trial->library, ending_text(trial));
    case TRIAL_PASSES:
        return text(is_alone ? "passes in a clean process on %s" : "passes on %s", trial->library);
    default:
        return is_alone ? text("could not be run: %s", attempt->reason)
                        : text("could not be run on %s: %s", trial->library, attempt->reason);
    }
}

/* The arguments are cleared only where nothing else differed from the job. */
static const char *conclusion(const struct outcome *outcome) {
    const struct trial *main = outcome->main;
    if (main->verdict != TRIAL_PASSES)
        return "";
    for (size_t i = 0; i < outcome->trial_count; i++)
        if (outcome->trials[i].verdict == TRIAL_PASSES && !outcome->trials[i].unlike_job)
            main = &outcome->trials[i];
    if (main->unlike_job)
        return text(", but the job ran %s%s; that may be the cause, or else the job's state",
                    starts_with(main->unlike_job, family_name(outcome->call->function->family)) ? "" : "on ",
                    main->unlike_job);
    return outcome->caveats ? "" : ": the arguments are fine, and the cause lies in the job's state or environment";
}

static const char *verdict_text(const struct outcome *outcome) {
    const struct search_result *search = &outcome->search;
    if (outcome->refusal)
        return text("could not be run: %s", outcome->refusal);
    const char *verdict = "";
    for (size_t i = 0; i < outcome->trial_count; i++)
        verdict = joined(verdict, ", ", trial_text(&outcome->trials[i], outcome->trial_count == 1));
    const char *where = outcome->trial_count > 1 ? text("on %s it ", outcome->main->library) : "";
    if (search->fix_count)
        return text("%s; %spasses with %s", verdict, where, search->fixes[0].wording);
    if (search->attempts)
        return text("%s; no fix was found in %s%s", verdict, counted(search->attempts, "attempt"),
                    search->cut_short ? " before the time limit" : "");
    return text("%s%s", verdict, conclusion(outcome));
}

static const char **failure_log(const struct trial *trial, size_t *count) {
    return log_lines(trial && trial->verdict != TRIAL_PASSES ? trial->attempt.output : "", count);
}

const char **outcome_lines(const struct outcome *outcome, size_t *count) {
    size_t log_count;
    const char **log = failure_log(outcome->main, &log_count);
    const char **lines = arena_allocate(&scratch, (MOST_FIXES + LOG_LINES_SHOWN + 3) * sizeof *lines);
    *count = 0;
    lines[(*count)++] = verdict_text(outcome);
    for (size_t i = 1; i < outcome->search.fix_count; i++)
        lines[(*count)++] = text("also passes with %s", outcome->search.fixes[i].wording);
    if (outcome->search.fix_count && outcome->search.cut_short)
        lines[(*count)++] = "the search reached its time limit, so a smaller change may pass too";
    if (outcome->caveats && outcome->main->verdict != TRIAL_NOT_RUN)
        lines[(*count)++] = text("unlike the job: %s", outcome->caveats);
    for (size_t i = 0; i < min_u64(log_count, LOG_LINES_SHOWN); i++)
        lines[(*count)++] = text("%s %s", i ? "    " : "log:", log[i]);
    return lines;
}

/* ---- JSON ---- */

static json_t *json_fix(const struct fix *fix) {
    json_t *kinds = json_array();
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        if (fix->kinds >> kind & 1)
            json_array_append_new(kinds, json_string(change_kind_name(kind)));
    return json_pack("{s:O, s:i, s:o, s:o}", "args", fix->arguments, "status", 0, "kinds", kinds, "summary",
                     json_text(fix->wording));
}

static json_t *json_trial(const struct trial *trial) {
    const struct attempt *attempt = &trial->attempt;
    size_t count;
    const char **lines = failure_log(trial, &count);
    json_t *log = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(log, json_text(lines[i]));
    json_t *reproduced = json_boolean(trial->verdict == TRIAL_REPRODUCED);
    json_t *result = json_object();
    json_put(result, "status", json_integer_if(attempt->end == ATTEMPT_RETURNED, attempt->status));
    json_put(result, "status_name", json_text(trial->status_name));
    json_put(result, "reproduced", trial->verdict == TRIAL_NOT_RUN ? json_null() : reproduced);
    json_put(result, "library", json_text(trial->library));
    json_put(result, "path", json_text(attempt->library_path));
    json_put(result, "device", json_text(attempt->device));
    json_put(result, "log", log);
    if (attempt->end != ATTEMPT_RETURNED || attempt->fault)
        json_object_set_new(result, "reason", json_text(ending_text(trial)));
    if (attempt->end == ATTEMPT_CRASHED)
        json_object_set_new(result, "crashed", json_true());
    if (attempt->found_nothing)
        json_object_set_new(result, "found_nothing", json_true());
    return result;
}

json_t *outcome_json(const struct outcome *outcome) {
    const struct search_result *search = &outcome->search;
    json_t *result = json_pack("{s:o}", "call", json_call(outcome->call)), *others = json_array(),
           *trials = json_array();
    json_t *main = json_trial(outcome->main ?: &(struct trial){.attempt.reason = outcome->refusal});
    json_object_update(result, main);
    json_decref(main);
    for (size_t i = 1; i < search->fix_count; i++)
        json_array_append_new(others, json_fix(&search->fixes[i]));
    for (size_t i = 0; i < outcome->trial_count; i++)
        json_array_append_new(trials, json_trial(&outcome->trials[i]));
    json_object_set_new(result, "fix", search->fix_count ? json_fix(&search->fixes[0]) : json_null());
    json_object_set_new(result, "other_fixes", others);
    json_object_set_new(result, "libraries", trials);
    json_object_set_new(result, "summary", json_text(verdict_text(outcome)));
    if (outcome->caveats)
        json_object_set_new(result, "unlike_job", json_text(outcome->caveats));
    if (outcome->searched)
        json_object_set_new(result, "search",
                            json_pack("{s:i, s:f, s:b}", "attempts", (int)search->attempts, "seconds", search->seconds,
                                      "cut_short", search->cut_short));
    return result;
}
