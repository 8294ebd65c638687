/* Which processes share a finding, and what sets the first of them apart. */
#include "decoder/analysis/diagnosis.h"

enum { MOST_RANGES = 12, MOST_DIFFERENCES = 6 };

static int by_value(const void *left, const void *right) {
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* "0-2, 5" */
static const char *ranges_text(int64_t *numbers, size_t count) {
    const char *list = "";
    sort_array(numbers, count, sizeof *numbers, by_value);
    for (size_t first = 0, last = 0, ranges = 0; first < count; first = ++last, ranges++) {
        if (ranges == MOST_RANGES)
            return joined(list, ", ", "...");
        while (last + 1 < count && numbers[last + 1] - numbers[last] <= 1)
            last++;
        list = joined(list, ", ",
                      numbers[first] == numbers[last] ? text("%" PRId64, numbers[first])
                                                      : text("%" PRId64 "-%" PRId64, numbers[first], numbers[last]));
    }
    return list;
}

static void describe_group(const struct diagnosis *diagnosis, struct finding *finding) {
    const struct process_summary *first = &diagnosis->processes[finding->processes[0]];
    size_t others = finding->process_count - 1;
    int64_t *numbers = arena_allocate(&scratch, others * sizeof *numbers);
    bool ranked = true;
    for (size_t i = 0; i < others; i++)
        ranked &= diagnosis->processes[finding->processes[i + 1]].rank >= 0;
    for (size_t i = 0; i < others; i++) {
        const struct process_summary *other = &diagnosis->processes[finding->processes[i + 1]];
        numbers[i] = ranked ? other->rank : other->pid;
    }
    if (others)
        report_detail(finding, "in", "%s first, then %s%s %s", first->label, ranked ? "rank" : "pid",
                      others > 1 ? "s" : "", ranges_text(numbers, others));
    else
        report_detail(finding, "in", "%s, alone of %s", first->label,
                      counted((int64_t)diagnosis->process_count, "process"));
}

static const char *setup_value(const struct process_summary *process, const char *what) {
    for (size_t i = 0; i < process->setup_count; i++)
        if (same_text(process->setup[i].label, what))
            return process->setup[i].text;
    return NULL;
}

/* The value that most of the chosen processes have, by a majority vote in one pass; NULL if none has a majority. */
static const char *usual_value(const struct diagnosis *diagnosis, const bool *chosen, const char *what,
                               size_t *holders) {
    const char *candidate = NULL;
    size_t lead = 0, voters = 0;
    for (int counting = 0; counting < 2; counting++) {
        *holders = voters = 0;
        for (size_t i = 0; i < diagnosis->process_count; i++) {
            const char *value = chosen[i] ? setup_value(&diagnosis->processes[i], what) : NULL;
            if (!value)
                continue;
            candidate = !counting && !lead ? value : candidate;
            bool agrees = candidate && same_text(candidate, value);
            lead += counting ? 0 : agrees ? 1 : (size_t)-1;
            *holders += agrees;
            voters++;
        }
    }
    return 2 * *holders > voters ? candidate : NULL;
}

static void describe_differences(const struct diagnosis *diagnosis, struct finding *finding) {
    const struct process_summary *first = &diagnosis->processes[finding->processes[0]];
    bool *chosen = arena_allocate(&scratch, diagnosis->process_count * sizeof *chosen);
    bool all_share_it = finding->process_count == diagnosis->process_count;
    for (size_t i = 0; i < diagnosis->process_count; i++)
        chosen[i] = true;
    for (size_t i = 0; i < (all_share_it ? 1 : finding->process_count); i++)
        chosen[finding->processes[i]] = false;
    for (size_t i = 0, shown = 0; i < first->setup_count && shown < MOST_DIFFERENCES; i++) {
        size_t holders;
        const struct detail *own = &first->setup[i];
        const char *usual = usual_value(diagnosis, chosen, own->label, &holders);
        if (usual && !same_text(usual, own->text))
            report_detail(finding, shown++ ? "" : "differs", "%s is %s here, but %s in %s", own->label, own->text,
                          usual, counted((int64_t)holders, first->rank >= 0 ? "other rank" : "other process"));
    }
}

void describe_ranks(const struct diagnosis *diagnosis, struct finding *finding) {
    if (diagnosis->process_count < 2)
        return;
    describe_group(diagnosis, finding);
    describe_differences(diagnosis, finding);
}
