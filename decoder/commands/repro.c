#include "decoder/replay/plan/repro.h"
#include "decoder/commands/command.h"
#include "decoder/replay/plan/targets.h"

static const char *which = "1";
static bool show_all;

static int run(int count, char **arguments) {
    uint64_t position = parse_count("--call", which);
    struct path_list paths = find_traces(count, arguments);
    struct diagnosis diagnosis = diagnose(&paths);
    if (!diagnosis.process_count)
        return EXIT_TROUBLE;
    struct call_list targets = replay_targets(&diagnosis, show_all);
    if (!targets.count)
        fail("no call failed%s, so there is nothing to reproduce",
             diagnosis.routine.count ? " other than in routine ways (--all takes those too)" : "");
    if (position < 1 || position > targets.count)
        fail("--call counts from 1, and there %s %s", targets.count == 1 ? "is" : "are",
             counted((int64_t)targets.count, "failing call"));
    const struct call *call = &targets.calls[position - 1];
    if (call_sticky_failure(call))
        fail("there is nothing to reproduce: %s only brought the news that an earlier kernel had killed the context",
             call_name(call));
    const char *reason, *program = repro_text(call, &reason);
    if (!program)
        fail("no program can show the failure of %s: %s", call_name(call), reason);
    fputs(program, stdout);
    replay_targets_free(&targets);
    diagnosis_free(&diagnosis);
    path_list_free(&paths);
    return 0;
}

COMMAND(repro_command, .name = "repro", .arguments = "[PATH]", .position = 60, .run = run,
        .summary = "Print a stand-alone C program that shows the failure",
        .details = PATH_HELP
        "\nThe program needs only NVIDIA's headers and libraries. Its first comment says how to build it.",
        .options = (const struct command_option[]){
            {"call", "N", "the Nth call that `gpushim replay` lists (default 1, the root cause)", .text = &which},
            {"all", NULL, "count routine failures too", .flag = &show_all, .letter = 'a'},
            JOB_OPTION,
            {0}});
