#include "decoder/report/diagnosis_report.h"

#include "decoder/base/output.h"
#include "decoder/report/finding_text.h"
#include "decoder/report/json.h"

enum { FINDINGS_SHOWN = 4, PROCESSES_SHOWN = 3, MOST_REMARKS = 16 };

struct remarks {
    const char **lines;
    size_t count;
};

static void add(struct remarks *remarks, const char *line) {
    for (size_t i = 0; i < remarks->count; i++)
        if (same_text(remarks->lines[i], line))
            return;
    if (remarks->count < MOST_REMARKS)
        remarks->lines[remarks->count++] = line;
}

static uint64_t routine_calls(const struct diagnosis *diagnosis) {
    uint64_t count = 0;
    for (size_t i = 0; i < diagnosis->routine.count; i++)
        count += diagnosis->routine.findings[i].count;
    return count;
}

static void add_verdict(struct remarks *remarks, const struct diagnosis *diagnosis) {
    uint64_t calls = diagnosis_calls(diagnosis);
    size_t troubled = 0;
    if (!calls) {
        add(remarks, "Nothing was recorded, so nothing was checked.");
        return;
    }
    add(remarks, text("No cause found among %s in %s.", counted((int64_t)calls, "recorded call"),
                      counted((int64_t)diagnosis->process_count, "process")));
    for (const struct process_summary *process = diagnosis->processes;
         process < diagnosis->processes + diagnosis->process_count; process++)
        if ((!process->ended_well || diagnosis->process_count == 1) && troubled++ < PROCESSES_SHOWN)
            add(remarks, text("%s %s.%s", process->label, process->fate,
                              process->progress && !process->ended_well ? text(" It %s.", process->progress) : ""));
    for (size_t i = 0; i < diagnosis->process_count; i++)
        if (diagnosis->processes[i].ended_badly)
            add(remarks,
                "The cause may lie in the program, in the CUDA runtime's own checks or in a statically linked library. "
                "`gpushim check` also tests the calls that succeeded, and `gpushim dump --last 20` shows the "
                "last ones.");
}

const char **diagnosis_remarks(const struct diagnosis *diagnosis, bool all, size_t *count) {
    struct remarks remarks = {arena_allocate(&scratch, MOST_REMARKS * sizeof(char *)), 0};
    uint64_t routine = routine_calls(diagnosis);
    bool has_error = diagnosis_has_error(diagnosis);
    size_t hidden = diagnosis->left_out +
                    (all ? 0 : diagnosis->findings.count - min_u64(diagnosis->findings.count, FINDINGS_SHOWN));
    if (!has_error)
        add_verdict(&remarks, diagnosis);
    if (hidden)
        add(&remarks,
            text("%s not shown%s.", counted((int64_t)hidden, "more finding"), all ? "" : " (--all lists them)"));
    if (routine && !all)
        add(&remarks, text("%s %s routine (--all lists %s).",
                           counted((int64_t)routine, has_error ? "other failed call" : "failed call"),
                           routine == 1 ? "was" : "were", routine == 1 ? "it" : "them"));
    if (diagnosis->unreadable)
        add(&remarks, text("%s could not be read.", counted((int64_t)diagnosis->unreadable, "trace")));
    for (const struct process_summary *process = diagnosis->processes;
         process < diagnosis->processes + diagnosis->process_count; process++) {
        for (size_t i = 0; i < process->blind_spot_count; i++)
            add(&remarks, text("Blind spot: %s.", process->blind_spots[i]));
        if (process->problem && *process->problem)
            add(&remarks, text("Recording had a problem: %s.", process->problem));
        if (process->gaps)
            add(&remarks, text("Lost from %s: %s.", process->path, process->gaps));
    }
    *count = remarks.count;
    return remarks.lines;
}

void print_diagnosis(FILE *out, const struct diagnosis *diagnosis, bool all) {
    size_t count, printed = 0;
    const char **remarks = diagnosis_remarks(diagnosis, all, &count);
    for (size_t i = 0; i < diagnosis->findings.count && (all || i < FINDINGS_SHOWN); i++) {
        fputs(printed++ ? "\n" : "", out);
        print_finding(out, &diagnosis->findings.findings[i],
                      all ? VERBOSITY_ALL
                      : i ? VERBOSITY_BRIEF
                          : VERBOSITY_NORMAL);
    }
    for (size_t i = 0; all && i < diagnosis->routine.count; i++) {
        fputs(printed++ ? "\n" : "", out);
        print_finding(out, &diagnosis->routine.findings[i], VERBOSITY_ALL);
    }
    fputs(printed && count ? "\n" : "", out);
    for (size_t i = 0; i < count; i++)
        print_line(out, "%s", remarks[i]);
}

static json_t *json_findings(const struct diagnosis *diagnosis, const struct finding_list *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        const struct finding *finding = &list->findings[i];
        struct arena mark = scratch;
        json_t *json = json_finding(finding, !finding->routine && i < 2 * FINDINGS_SHOWN), *pids = json_array(),
               *ranks = json_array();
        for (size_t p = 0; p < finding->process_count; p++) {
            const struct process_summary *process = &diagnosis->processes[finding->processes[p]];
            json_array_append_new(pids, json_integer(process->pid));
            if (process->rank >= 0)
                json_array_append_new(ranks, json_integer(process->rank));
        }
        const json_t *own = diagnosis->processes[finding->processes[0]].json;
        json_object_set(json, "rank", json_object_get(own, "rank"));
        json_object_set(json, "host", json_object_get(own, "host"));
        json_object_set_new(json, "pids", pids);
        json_object_set_new(json, "ranks", ranks);
        json_array_append_new(array, json);
        arena_rewind(&scratch, mark);
    }
    return array;
}

void print_diagnosis_json(FILE *out, struct diagnosis *diagnosis) {
    json_t *processes = json_array();
    diagnosis_number_calls(diagnosis);
    for (size_t i = 0; i < diagnosis->process_count; i++)
        json_array_append(processes, diagnosis->processes[i].json);
    print_json_document(out,
                        json_pack("{s:o, s:o, s:o}", "findings", json_findings(diagnosis, &diagnosis->findings),
                                  "routine", json_findings(diagnosis, &diagnosis->routine), "processes", processes));
}
