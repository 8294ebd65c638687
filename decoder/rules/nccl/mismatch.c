/* Ranks that enqueued different things. */
#include "decoder/base/number_map.h"
#include "decoder/cuda/communicators.h"
#include "decoder/rules/nccl/compare.h"
#include "decoder/rules/nccl/origin.h"
#include "decoder/stack/site.h"

enum { MOST_SIDES = 4 };

RULE(mismatch, .id = "nccl.mismatch", .grade = GRADE_PROVEN, .stage = STAGE_BUILT_IN);

/* An operation, as its own trace tells it. */
struct telling {
    const char *what, *place;
    const struct purpose *purpose; /* NULL if the operation is no longer kept */
    uint32_t alone, next_alone;    /* its history and its successor's, were each the first */
};

static const struct telling not_kept = {.what = "an operation that is no longer kept", .place = ""};

static struct telling tell(const struct trace *trace, const struct operation *operation) {
    return (struct telling){
        .what = operation_text(trace, operation),
        .place = origin_text(trace, operation->site),
        .purpose = purpose_of(trace, operation->site),
        .alone = operation_history(0, operation_name(trace, operation), operation),
    };
}

static struct trace *reopen(const struct groups *groups, const struct member *member, struct communicator *entry) {
    struct trace *trace = trace_open_or_warn(groups->job->processes[member->process].path);
    if (trace)
        communicator_read(trace, member->index, entry);
    return trace;
}

/* ---- Collectives ---- */

struct difference {
    const struct group *group;
    uint64_t number, ns;
    bool may_be_older; /* what came before it is no longer there to compare */
};

/* Two members that agree with the furthest agree with each other. */
static struct difference first_difference(const struct group *group) {
    const struct member *furthest = group->members;
    struct difference first = {group, UINT64_MAX, UINT64_MAX, false};
    for (const struct member *member = group->members; member < group->members + group->count; member++)
        furthest = member->count > furthest->count ? member : furthest;
    for (const struct member *member = group->members; member < group->members + group->count; member++) {
        uint64_t start = max_u64(member->oldest, furthest->oldest), number = start;
        while (number < member->count && step_at(member, number)->history == step_at(furthest, number)->history)
            number++;
        if (number < member->count && number < first.number)
            first =
                (struct difference){group, number, min_u64(step_at(member, number)->ns, step_at(furthest, number)->ns),
                                    number && number == start};
    }
    return first;
}

static struct telling tell_collective(const struct groups *groups, const struct member *member, uint64_t number) {
    struct communicator entry;
    struct trace *trace = reopen(groups, member, &entry);
    struct telling telling = not_kept;
    if (trace && entry.count - number < KEPT_COLLECTIVES) {
        telling = tell(trace, &entry.collectives[number % KEPT_COLLECTIVES]);
        if (number + 1 < entry.count)
            telling.next_alone = tell(trace, &entry.collectives[(number + 1) % KEPT_COLLECTIVES]).alone;
    }
    trace_release(trace);
    return telling;
}

/* The members that have one and the same operation there. */
struct side {
    const struct member *first;
    bool *chosen;
    size_t count;
};

static int by_size(const void *left, const void *right) {
    const struct side *a = left, *b = right;
    return a->count != b->count ? COMPARE(a->count, b->count) : COMPARE(b->first, a->first);
}

/* Smallest first. Beyond a few, they are left out. */
static size_t find_sides(const struct difference *difference, struct side sides[MOST_SIDES]) {
    const struct group *group = difference->group;
    struct number_map sizes = {0}, places = {0};
    size_t count = 0, largest = 0;
    for (const struct member *member = group->members; member < group->members + group->count; member++)
        if (step_at(member, difference->number))
            largest = max_u64(largest, ++*map_at(&sizes, step_at(member, difference->number)->history));
    for (size_t i = 0; i < group->count; i++) {
        const struct step *step = step_at(&group->members[i], difference->number);
        uint64_t *place = step ? map_at(&places, step->history) : NULL;
        if (place && !*place && count < MOST_SIDES - (map_get(&sizes, step->history) < largest)) {
            sides[count] = (struct side){&group->members[i], arena_allocate(&scratch, group->count),
                                         map_get(&sizes, step->history)};
            *place = ++count;
        }
        if (place && *place)
            sides[*place - 1].chosen[i] = true;
    }
    map_free(&sizes);
    map_free(&places);
    sort_array(sides, count, sizeof *sides, by_size);
    return count;
}

/* A rank at a barrier is waiting for the others, so the rank that does something else has the line to look at. */
static bool is_likelier_astray(const struct telling *telling, const struct telling *other) {
    return telling->purpose && other->purpose && telling->purpose->if_alone && other->purpose->words &&
           !other->purpose->if_alone;
}

/* Where both ranks came from one line, that line does not show where they parted. The finding is that of
 * the first of the pair. */
static void report_lines_run_alone(struct finding *finding, const struct groups *groups, uint64_t number,
                                   const struct member *const pair[2]) {
    struct trace *traces[] = {finding->trace, trace_open_or_warn(groups->job->processes[pair[1]->process].path)};
    for (size_t i = 0; i < 2 && traces[1]; i++) {
        const char *line = line_run_alone(traces[i], step_at(pair[i], number)->site, traces[!i]);
        if (line)
            report_detail(finding, "branch",
                          "rank %" PRId64 " made GPU calls at %s, and rank %" PRId64 " made none there",
                          shown_rank(groups, pair[i]), line, shown_rank(groups, pair[!i]));
    }
    trace_release(traces[1]);
}

static bool report_collective(const struct groups *groups, const struct difference *difference) {
    const struct group *group = difference->group;
    struct side sides[MOST_SIDES];
    struct telling tellings[MOST_SIDES];
    size_t count = find_sides(difference, sides);
    if (count < 2)
        return false;
    for (size_t i = 0; i < count; i++)
        tellings[i] = tell_collective(groups, sides[i].first, difference->number);
    if (count == 2 && sides[0].count == sides[1].count && is_likelier_astray(&tellings[1], &tellings[0])) {
        memcpy(sides, (struct side[]){sides[1], sides[0]}, 2 * sizeof *sides);
        memcpy(tellings, (struct telling[]){tellings[1], tellings[0]}, 2 * sizeof *tellings);
    }
    struct finding *finding = job_add_finding(groups->job, &mismatch, sides->first->process);
    if (!finding)
        return false;
    for (size_t i = 0; i < count; i++) {
        report_detail(finding, i ? "" : "ranks", "%s: %s%s", ranks_text(groups, group, sides[i].chosen),
                      tellings[i].what, tellings[i].place);
        weaken_if(finding, sides[i].first->in_graphs);
    }
    report_missing_ranks(finding, group);
    const struct telling *odd = tellings, *usual = &tellings[count - 1];
    const char *odd_ranks = ranks_text(groups, group, sides->chosen),
               *usual_ranks = ranks_text(groups, group, sides[count - 1].chosen);
    const char *where = sides->count < sides[count - 1].count ? text("on %s", odd_ranks)
                                                              : text("between %s and %s", odd_ranks, usual_ranks);
    const char *ordinal = number((int64_t)difference->number + 1);
    finding->time_ns = difference->ns;
    if (difference->may_be_older && odd->alone == usual->alone)
        return report(finding,
                      "the collectives of %s differ %s somewhere before number %s, which is the oldest that is kept",
                      group_text(group), where, ordinal);
    report_location(finding, origin_stack(finding->trace, step_at(sides->first, difference->number)->site));
    const char *fix = odd->purpose && usual->purpose ? fix_for_purposes(odd->purpose, usual->purpose) : NULL;
    if (fix && !difference->may_be_older)
        report_fix(finding, "%s", fix);
    if (*odd->place && same_text(odd->place, usual->place))
        report_lines_run_alone(finding, groups, difference->number,
                               (const struct member *[]){sides->first, sides[count - 1].first});
    if (odd->next_alone == usual->alone && odd->alone == usual->next_alone)
        report_detail(finding, "note", "the next collective makes up for it, so the two are in another order");
    return report(finding, "collective %s of %s differs %s: %s, against %s", ordinal, group_text(group), where,
                  odd->what, usual->what);
}

/* ---- A collective too many ---- */

/* A hash of the job's own frames at each collective that is kept, by its number. 0 if none is known. */
static uint64_t *lines_of(const struct groups *groups, const struct member *member) {
    uint64_t *lines = arena_allocate(&scratch, (member->count - member->oldest) * sizeof *lines);
    struct trace *trace = trace_open_or_warn(groups->job->processes[member->process].path);
    for (uint64_t i = 0; trace && i < member->count - member->oldest; i++) {
        struct stack stack = site_stack(trace, member->steps[i].site);
        for (const struct stack_frame *frame = stack.frames; stack.count && frame < stack.frames + stack.count; frame++)
            if (frame_is_users(frame))
                lines[i] =
                    hash_word(hash_bytes(lines[i], frame->function, strlen(frame->function)), (uint64_t)frame->line);
    }
    trace_release(trace);
    return lines;
}

static bool has_line(const uint64_t *lines, uint64_t count, uint64_t line) {
    for (uint64_t i = 0; i < count; i++)
        if (lines[i] == line)
            return true;
    return false;
}

/* Barriers are all alike to NCCL, so one too many pairs up with the next, and only the last is left over. The extra one
 * is where the ranks' lines part: the other rank never ran that line, and the waiter came to the other's line later. */
static uint64_t extra_collective(const struct groups *groups, const struct member *waiter, const struct member *other) {
    const uint64_t *own = lines_of(groups, waiter), *theirs = lines_of(groups, other);
    for (uint64_t number = max_u64(waiter->oldest, other->oldest); number < other->count; number++) {
        const uint64_t *line = &own[number - waiter->oldest];
        uint64_t their_line = theirs[number - other->oldest];
        if (*line && their_line && !has_line(theirs, other->count - other->oldest, *line) &&
            has_line(line, waiter->count - number, their_line))
            return number;
    }
    return UINT64_MAX;
}

bool find_extra_collective(const struct groups *groups, const struct group *group, const struct member *waiter,
                           const struct member *other) {
    uint64_t extra = extra_collective(groups, waiter, other);
    struct finding *finding = extra == UINT64_MAX ? NULL : job_add_finding(groups->job, &mismatch, waiter->process);
    if (!finding)
        return false;
    struct telling own = tell_collective(groups, waiter, extra), theirs = tell_collective(groups, other, extra);
    int64_t rank = shown_rank(groups, waiter), other_rank = shown_rank(groups, other);
    finding->grade = GRADE_LIKELY;
    finding->time_ns = step_at(waiter, extra)->ns;
    report_location(finding, origin_stack(finding->trace, step_at(waiter, extra)->site));
    report_detail(finding, "paired", "with rank %" PRId64 "'s%s", other_rank, theirs.place);
    report_detail(finding, "waiting", "rank %" PRId64 "%s", rank, tell_collective(groups, waiter, other->count).place);
    report_fix(finding, "Run this line on every rank. A call that saves a checkpoint or logs a metric may hold a "
                        "barrier, even if only one rank writes.");
    return report(finding,
                  "rank %" PRId64 " made a collective that rank %" PRId64
                  " did not: number %s of %s (%s), so its last one had no partner",
                  rank, other_rank, number((int64_t)extra + 1), group_text(group), own.what);
}

/* ---- Sends and receives ---- */

static struct telling tell_transfer(const struct groups *groups, const struct member *member, int32_t peer, bool sent) {
    struct communicator entry;
    struct trace *trace = reopen(groups, member, &entry);
    struct telling telling = not_kept;
    for (size_t i = 0; trace && i < entry.peer_count; i++)
        if (entry.peers[i].rank == peer)
            telling = tell(trace, sent ? &entry.peers[i].sent.latest : &entry.peers[i].received.latest);
    trace_release(trace);
    return telling;
}

static bool report_transfer(const struct groups *groups, const struct member *sender, const struct member *receiver) {
    struct traffic sending = traffic_with(sender, receiver->rank), receiving = traffic_with(receiver, sender->rank);
    struct telling send = tell_transfer(groups, sender, receiver->rank, true),
                   receive = tell_transfer(groups, receiver, sender->rank, false);
    struct finding *finding = job_add_finding(groups->job, &mismatch, receiver->process);
    int64_t from = shown_rank(groups, sender), to = shown_rank(groups, receiver);
    if (!finding)
        return false;
    finding->time_ns = min_u64(sending.sent.ns, receiving.received.ns);
    report_fix(finding,
               "Receive into a tensor of the shape and type that was sent. Where those vary, send them first.");
    weaken_if(finding, sender->in_graphs || receiver->in_graphs);
    if (send.alone == receive.alone)
        return report(finding,
                      "one of the first %s from rank %" PRId64 " to rank %" PRId64 " was received with another size",
                      counted((int64_t)sending.sends - 1, "transfer"), from, to);
    report_location(finding, origin_stack(finding->trace, receiving.received.site));
    report_detail(finding, "sender", "rank %" PRId64 "%s", from, send.place);
    return report(finding, "transfer %s from rank %" PRId64 " to rank %" PRId64 " differs: %s, against %s",
                  number((int64_t)sending.sends), from, to, receive.what, send.what);
}

static bool check_transfers(const struct groups *groups, const struct group *group) {
    for (const struct member *sender = group->members; sender < group->members + group->count; sender++) {
        for (const struct traffic *sending = sender->traffic; sending < sender->traffic + sender->traffic_count;
             sending++) {
            const struct member *receiver = member_ranked(group, sending->peer);
            struct traffic receiving = receiver ? traffic_with(receiver, sender->rank) : (struct traffic){0};
            if (!receiver || sender->lacks_peers || receiver->lacks_peers || !sending->sends ||
                sending->sends != receiving.receives)
                continue;
            bool is_changing = sender->owner->was_running && sender->owner->read_ns < sending->sent.ns + LONG_WAIT_NS;
            is_changing |=
                receiver->owner->was_running && receiver->owner->read_ns < receiving.received.ns + LONG_WAIT_NS;
            if (!is_changing && sending->sent.history != receiving.received.history)
                return report_transfer(groups, sender, receiver);
        }
    }
    return false;
}

bool find_mismatch(const struct groups *groups) {
    struct difference first = {.ns = UINT64_MAX};
    for (const struct group *group = groups->all; group < groups->all + groups->count; group++) {
        struct difference difference = first_difference(group);
        first = difference.ns < first.ns ? difference : first;
    }
    if (first.group)
        return report_collective(groups, &first);
    for (const struct group *group = groups->all; group < groups->all + groups->count; group++)
        if (check_transfers(groups, group))
            return true;
    return false;
}
