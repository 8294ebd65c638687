/* Changes are tried one at a time, the gentlest first. Where a call has several faults, no single one passes. Then
 * every adjustment is set to its cautious value at once, and as much of that is taken back as can be. */
#include "decoder/replay/search/search.h"

#include "decoder/base/output.h"

enum verdict { NOT_TRIED, FAILS, PASSES };

struct memory {
    uint64_t request;
    enum verdict verdict;
};

struct search {
    struct problem *problem;
    struct session *session;
    const struct library_choice *choice;
    struct adjustments adjustments;
    struct setting *settings;
    struct memory *tried; /* different settings often give one call */
    size_t tried_count;
    double start;
    struct search_result result;
};

static void restore(struct search *search) {
    for (size_t i = 0; i < search->adjustments.count; i++)
        search->settings[i] = (struct setting){.value = search->adjustments.list[i].cell.recorded};
}

static bool apply_settings(const struct search *search) {
    plan_reset(search->problem->plan);
    for (size_t i = 0; i < search->adjustments.count; i++)
        cell_set(search->adjustments.list[i].cell, search->adjustments.list[i].cell.recorded);
    for (size_t i = 0; i < search->adjustments.count; i++) {
        const struct adjustment *adjustment = &search->adjustments.list[i];
        if (search->settings[i].value == adjustment->cell.recorded)
            continue;
        cell_set(adjustment->cell, search->settings[i].value);
        for (size_t tied = 0; tied < adjustment->tied.count; tied++)
            cell_set(adjustment->tied.list[tied], search->settings[i].value);
    }
    return problem_settle(search->problem);
}

static uint64_t digest_of(const json_t *request) {
    char *whole = json_dumps(request, JSON_COMPACT);
    uint64_t digest = whole ? hash_bytes(0, whole, strlen(whole)) : 0;
    free(whole);
    return digest;
}

static enum verdict run_request(struct search *search, json_t *request) {
    double spent = monotonic_seconds() - search->start;
    search->result.cut_short |= spent > search->session->settings->seconds;
    if (search->result.cut_short) {
        json_decref(request);
        return NOT_TRIED;
    }
    search->session->activity = text("searching for a fix, attempt %u", ++search->result.attempts);
    search->session->activity_start = search->start;
    struct attempt attempt = session_run(search->session, search->choice, search->problem->plan->device, request);
    return attempt_passed(&attempt) ? PASSES : attempt.end == ATTEMPT_RETURNED ? FAILS : NOT_TRIED;
}

static enum verdict judge_settings(struct search *search) {
    if (!apply_settings(search) || problem_hazard(search->problem))
        return NOT_TRIED;
    json_t *request = plan_request(search->problem->plan);
    struct memory memory = {digest_of(request), NOT_TRIED};
    for (size_t i = 0; i < search->tried_count; i++) {
        if (search->tried[i].request == memory.request) {
            json_decref(request);
            return search->tried[i].verdict;
        }
    }
    memory.verdict = run_request(search, request);
    APPEND(search->tried, search->tried_count) = memory;
    return memory.verdict;
}

/* Keeps the value only if the call passes with it. */
static enum verdict try_value(struct search *search, size_t adjustment, int64_t value) {
    struct arena mark = scratch;
    struct setting before = search->settings[adjustment];
    search->settings[adjustment] = (struct setting){.value = value};
    enum verdict verdict = judge_settings(search);
    if (verdict != PASSES)
        search->settings[adjustment] = before;
    arena_rewind(&scratch, mark);
    return verdict;
}

/* Moves a value that passes as near to the recorded one as it can go. */
static void bisect(struct search *search, size_t adjustment) {
    struct setting *setting = &search->settings[adjustment];
    int64_t recorded = search->adjustments.list[adjustment].cell.recorded, failing = recorded;
    if (recorded < 0) /* the nearest may be 0, which empties the call */
        failing = setting->value - 1;
    for (int64_t middle; (middle = failing + (setting->value - failing) / 2) != failing;)
        failing = try_value(search, adjustment, middle) == PASSES ? failing : middle;
    setting->has_edge =
        recorded >= 0 && failing != recorded && search->adjustments.list[adjustment].cell.type->base != API_FLOAT;
    setting->edge = failing;
}

/* Gives an adjustment the first of its options that passes, with the others as they are. */
static bool turn(struct search *search, size_t index) {
    const struct adjustment *adjustment = &search->adjustments.list[index];
    bool passes = false;
    for (size_t i = 0; i < adjustment->option_count && !passes; i++)
        passes = try_value(search, index, adjustment->options[i]) == PASSES;
    if (passes && adjustment->ordered)
        bisect(search, index);
    return passes;
}

/* Other adjustments may have moved since an edge was found, so it is claimed only if it fails with the final ones. */
static void confirm_edges(struct search *search) {
    for (struct setting *setting = search->settings; setting < search->settings + search->adjustments.count;
         setting++) {
        int64_t value = setting->value;
        setting->value = setting->edge;
        setting->has_edge = setting->has_edge && judge_settings(search) == FAILS;
        setting->value = value;
    }
}

static void keep_fix(struct search *search) {
    confirm_edges(search);
    apply_settings(search);
    search->result.fixes[search->result.fix_count++] =
        describe_fix(search->problem, &search->adjustments, search->settings);
    restore(search);
}

static bool try_singly(struct search *search, enum change_kind first, enum change_kind last) {
    for (size_t i = 0; i < search->adjustments.count; i++) {
        if (search->adjustments.list[i].kind >= first && search->adjustments.list[i].kind <= last && turn(search, i)) {
            keep_fix(search);
            return true;
        }
    }
    return false;
}

/* The harshest change is taken back first. One that goes can free another, so there are two rounds. */
static void take_back(struct search *search) {
    for (int round = 0; round < 2; round++)
        for (size_t i = search->adjustments.count; i-- > 0;)
            if (search->settings[i].value != search->adjustments.list[i].cell.recorded &&
                try_value(search, i, search->adjustments.list[i].cell.recorded) != PASSES && round == 1)
                turn(search, i);
    for (size_t i = search->adjustments.count; i-- > 0;)
        try_value(search, i, search->adjustments.list[i].cell.recorded);
}

/* Sets the adjustments up to `last` to their cautious values. With `and_types`, each type is tried on top of that. */
static bool try_together(struct search *search, enum change_kind last, bool and_types) {
    for (size_t i = 0; i < search->adjustments.count; i++)
        if (search->adjustments.list[i].kind <= last)
            search->settings[i].value = search->adjustments.list[i].cautious;
    bool passes = judge_settings(search) == PASSES;
    for (size_t i = 0; i < search->adjustments.count && and_types && !passes; i++)
        passes = search->adjustments.list[i].kind == CHANGE_TYPE && turn(search, i);
    if (passes) {
        take_back(search);
        keep_fix(search);
    }
    restore(search);
    return passes;
}

/* Padding, transposing, splitting and converting each suit another program, so the user gets a choice. */
static void find_alternatives(struct search *search) {
    unsigned kinds = search->result.fixes[0].kinds;
    if (kinds & ~(1U << CHANGE_PADDING | 1U << CHANGE_TRANSPOSE | 1U << CHANGE_LAYOUT))
        return;
    for (enum change_kind kind = CHANGE_PADDING; kind <= CHANGE_TYPE && search->result.fix_count < MOST_FIXES; kind++)
        if (!(kinds >> kind & 1))
            try_singly(search, kind, kind);
}

struct search_result search_fixes(struct problem *problem, struct session *session,
                                  const struct library_choice *choice) {
    struct search search = {problem, session, choice, adjustments_find(problem), .start = monotonic_seconds()};
    search.settings = arena_allocate(&scratch, search.adjustments.count * sizeof *search.settings);
    restore(&search);
    json_t *recorded = plan_request(problem->plan);
    APPEND(search.tried, search.tried_count) = (struct memory){digest_of(recorded), FAILS};
    json_decref(recorded);
    if (try_singly(&search, CHANGE_VALUE, CHANGE_SIZE) || try_together(&search, CHANGE_LAYOUT, false) ||
        try_singly(&search, CHANGE_TYPE, CHANGE_TYPE) || try_together(&search, CHANGE_LAYOUT, true) ||
        try_together(&search, CHANGE_SIZE, true) || try_singly(&search, CHANGE_SMALL_SIZE, CHANGE_OTHER))
        find_alternatives(&search);
    apply_settings(&search);
    show_progress("", 1, 1);
    free(search.tried);
    search.result.seconds = monotonic_seconds() - search.start;
    return search.result;
}
