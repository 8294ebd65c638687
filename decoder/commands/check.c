#include "decoder/commands/command.h"
#include "decoder/model/merge.h"
#include "decoder/report/finding_text.h"
#include "decoder/report/json.h"
#include "decoder/rules/judge.h"

/* In text, a rule that fires on every step of a job is shown only this often. */
enum { SHOWN_OF_EACH_RULE = 3, THREADS = 256 };

static bool as_json, show_all;
static struct text_list ignored;

struct tally {
    const struct rule *rule;
    uint64_t count;
};

struct check {
    uint64_t calls, errors, warnings, routine, hidden, overwritten;
    struct tally *tallies;
    size_t tally_count;
    bool outer_failed[THREADS]; /* of each thread's latest outermost call */
};

static uint64_t count_rule(struct check *check, const struct rule *rule) {
    size_t i = 0;
    while (i < check->tally_count && check->tallies[i].rule != rule)
        i++;
    if (i == check->tally_count)
        APPEND(check->tallies, check->tally_count) = (struct tally){rule, 0};
    return ++check->tallies[i].count;
}

static void print_text(struct check *check, struct finding *finding) {
    if (!show_all && (finding->routine || count_rule(check, finding->rule) > SHOWN_OF_EACH_RULE)) {
        check->hidden += !finding->routine;
        return;
    }
    finding->count = 1;
    print_finding(stdout, finding, VERBOSITY_NORMAL);
    putchar('\n');
}

static void print_json(const struct call *call, struct finding_list *list, const struct rule *routine) {
    json_t *line = json_call(call), *findings = json_array();
    for (size_t i = 0; i < list->count; i++) {
        list->findings[i].count = 1;
        json_array_append_new(findings, json_finding(&list->findings[i], false));
    }
    json_object_set_new(line, "findings", findings);
    if (routine)
        json_object_set_new(line, "routine", json_text(routine->id));
    print_json_line(stdout, line);
}

static void drop_unexplained(struct finding_list *list) {
    if (list->count && list->findings[0].grade == GRADE_UNEXPLAINED)
        finding_list_free(list);
}

static void visit(const struct call *call, void *context) {
    struct check *check = context;
    bool *outer_failed = &check->outer_failed[call->record->tid % THREADS], inner = call->record->depth > 0;
    check->calls++;
    *outer_failed = inner ? *outer_failed : !call_succeeded(call);
    if (call_succeeded(call) && (inner || (!call->incident && !rules_watch_success(call))))
        return; /* what one library passes to another is not the user's to mend */
    struct finding excuse = {0};
    const struct rule *routine = judge_routine(call, &excuse) ? excuse.rule : NULL;
    if (inner && !routine && !*outer_failed && !call_sticky_failure(call))
        routine = rule_by_id("routine.inner");
    struct finding_list list =
        !routine || routine->keeps_diagnosis || call_succeeded(call) ? judge_call(call) : (struct finding_list){0};
    if (routine || inner)
        drop_unexplained(&list);
    for (size_t i = 0; i < list.count && routine; i++)
        if (list.findings[i].grade != GRADE_WARNING)
            mark_routine(&list.findings[i], routine, excuse.summary ? excuse.summary : routine->title);
    check->routine += routine && call_failed(call);
    if (list.count && !inner) {
        check->errors += finding_is_error(&list.findings[0]);
        check->warnings += list.findings[0].grade == GRADE_WARNING;
    }
    if (as_json && (list.count || !call_succeeded(call)))
        print_json(call, &list, routine);
    for (size_t i = 0; i < list.count && !as_json && !inner; i++)
        print_text(check, &list.findings[i]);
    finding_list_free(&list);
    finding_clear(&excuse);
}

static void finish(const struct trace *trace, void *context) {
    ((struct check *)context)->overwritten += trace->file.header.losses[LOSS_OVERWRITTEN_CALLS];
}

static void print_totals(const struct check *check) {
    print_line(stdout, "Checked %s: %s, %s, %s.", counted((int64_t)check->calls, "call"),
               counted((int64_t)check->errors, "error"), counted((int64_t)check->warnings, "warning"),
               counted((int64_t)check->routine, "routine failure"));
    if (check->hidden)
        print_line(stdout, "%s of the same rules not shown (--all lists them).",
                   counted((int64_t)check->hidden, "more finding"));
    if (check->overwritten)
        print_line(stdout, "%s had left the ring, and could not be checked (GPUSHIM_SIZE makes it larger).",
                   counted((int64_t)check->overwritten, "older call"));
}

static int run(int count, char **arguments) {
    struct check check = {0};
    ignore_rules(&ignored);
    struct path_list paths = find_traces(count, arguments);
    bool all_read = merge_calls(
        &paths,
        &(struct merge_options){.stream_flags = STREAM_OBJECTS, .visit = visit, .finish = finish, .context = &check});
    if (!check.calls)
        warn_user("no call was logged, so nothing was checked");
    else if (!as_json)
        print_totals(&check);
    free(check.tallies);
    path_list_free(&paths);
    return check.errors ? EXIT_FINDING : all_read && check.calls ? 0 : EXIT_TROUBLE;
}

COMMAND(check_command, .name = "check", .arguments = "[PATH...]", .position = 40, .run = run,
        .summary = "Hold every call against the rules, successful ones too",
        .details = PATH_HELP "\nExits with 1 for a finding other than a warning.",
        .options = (const struct command_option[]){
            {"ignore", "ID", "silence a rule; may be repeated, and may be a pattern", .list = &ignored},
            {"all", NULL, "show every finding, however often its rule has fired", .flag = &show_all, .letter = 'a'},
            {"json", NULL, "one line for each call that failed or broke a rule", .flag = &as_json},
            {0}});
