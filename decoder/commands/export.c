#include "decoder/commands/command.h"
#include "decoder/export/destination.h"
#include "decoder/export/timeline.h"
#include "decoder/job/each_trace.h"

#include <unistd.h>

/* About 150 MB, which a browser still opens. */
enum { CALLS_OF_A_JOB = 500000 };

static const char *output, *last_word;

static uint64_t earliest_start(const struct path_list *paths) {
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < paths->count; i++) {
        struct trace_file file;
        if (!trace_file_open(&file, paths->paths[i])) {
            earliest = min_u64(earliest, file.header.start_ns);
            trace_file_close(&file);
        }
    }
    return earliest;
}

static void visit(const struct trace *trace, void *timeline) {
    timeline_add(timeline, trace);
}

static void announce(const struct timeline *timeline, const char *path) {
    if (timeline->calls_left_out && !last_word)
        warn_user("left out %s, so that a browser can open the timeline; --last all keeps them",
                  counted((int64_t)timeline->calls_left_out, "older call"));
    if (!timeline->calls)
        warn_user("the timeline is empty: no call was logged");
    else if (!same_text(path, "-"))
        print_line(stderr, "Wrote %s: %s in %s. Open it at https://ui.perfetto.dev.", path,
                   counted((int64_t)timeline->calls, "call"), counted((int64_t)timeline->pid_count, "process"));
}

static int run(int count, char **arguments) {
    struct path_list paths = find_traces(count, arguments);
    struct timeline timeline = {.origin_ns = earliest_start(&paths),
                                .last = last_word ? parse_limit("--last", last_word) : CALLS_OF_A_JOB / paths.count};
    const char *path = output ? output : isatty(STDOUT_FILENO) ? "timeline.json" : "-";
    struct destination destination = destination_open(path, &paths, 0600);
    timeline.out = destination.out;
    bool all_read = for_each_trace(&paths, "exporting", visit, &timeline);
    timeline_end(&timeline);
    destination_commit(&destination);
    announce(&timeline, path);
    path_list_free(&paths);
    return all_read && timeline.calls ? 0 : EXIT_TROUBLE;
}

COMMAND(export_command, .name = "export", .arguments = "[PATH...]", .position = 110, .run = run,
        .summary = "Write a timeline that Perfetto opens",
        .details = PATH_HELP "\nIt has a track for each thread, with inner calls nested and failures marked.",
        .options = (const struct command_option[]){
            {"output", "FILE", "where to write it (default: standard output, or timeline.json on a terminal)",
             .text = &output, .letter = 'o'},
            {"last", "N", "the last N calls of each process, or all; failures are always kept", .text = &last_word,
             .letter = 'n'},
            JOB_OPTION,
            {0}});
