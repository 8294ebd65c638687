#include "decoder/commands/command.h"
#include "decoder/report/diagnosis_report.h"

static bool as_json, show_all;
static struct text_list ignored;

static int run(int count, char **arguments) {
    ignore_rules(&ignored);
    struct path_list paths = find_traces(count, arguments);
    struct diagnosis diagnosis = diagnose(&paths);
    if (diagnosis.process_count && as_json)
        print_diagnosis_json(stdout, &diagnosis);
    else if (diagnosis.process_count)
        print_diagnosis(stdout, &diagnosis, show_all);
    int status = diagnosis_status(&diagnosis);
    diagnosis_free(&diagnosis);
    path_list_free(&paths);
    return status;
}

COMMAND(explain_command, .name = "explain", .arguments = "[PATH...]", .position = 20, .run = run,
        .summary = "Name the root cause of a failure",
        .details = PATH_HELP "\nExits with 1 for a finding other than a warning.",
        .options = (const struct command_option[]){
            {"all", NULL, "show every finding in full, with its stack, and the routine failures", .flag = &show_all,
             .letter = 'a'},
            {"ignore", "ID", "silence a rule; may be repeated, and may be a pattern", .list = &ignored},
            {"json", NULL, "one JSON document", .flag = &as_json},
            {0}});
