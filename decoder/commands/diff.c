#include "decoder/commands/command.h"
#include "decoder/compare/comparison.h"

enum { SIGNATURES_OF_A_FUNCTION = 2 };

static bool as_json, show_all;

static int run(int count, char **arguments) {
    if (count != SIDES)
        fail("diff needs two runs, as in `gpushim diff good/ bad/`, but was given %d", count);
    struct path_list paths[SIDES] = {find_traces(1, &arguments[GOOD]), find_traces(1, &arguments[BAD])};
    struct comparison comparison = compare_runs(paths);
    bool has_calls = comparison.runs[GOOD].calls && comparison.runs[BAD].calls;
    (as_json ? print_comparison_json : print_comparison)(stdout, &comparison,
                                                         show_all ? UINT64_MAX : SIGNATURES_OF_A_FUNCTION);
    if (!has_calls)
        warn_user("no call was recorded in %s", arguments[comparison.runs[GOOD].calls ? BAD : GOOD]);
    int status = comparison.all_read && has_calls ? 0 : EXIT_TROUBLE;
    comparison_free(&comparison);
    path_list_free(&paths[GOOD]);
    path_list_free(&paths[BAD]);
    return status;
}

COMMAND(diff_command, .name = "diff", .arguments = "GOOD BAD", .position = 100, .run = run,
        .summary = "Show what changed between a run that worked and one that did not",
        .details = "Each is a trace, a pack or a folder of traces.\n"
                   "Libraries, driver, devices, variables and the shapes of calls are compared.",
        .options = (const struct command_option[]){
            {"all", NULL, "every new call shape, in full", .flag = &show_all, .letter = 'a'},
            {"json", NULL, "one JSON document", .flag = &as_json},
            {0}});
