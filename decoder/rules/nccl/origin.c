#include "decoder/rules/nccl/origin.h"

#include "decoder/base/number_map.h"
#include "decoder/base/text.h"
#include "decoder/stack/site.h"

EMBED_TEXT(purposes_text, "decoder/rules/nccl/purposes.txt");
extern const char purposes_text[];

static bool is_backward_pass(const struct purpose *purpose) {
    return purpose->pass && same_text(purpose->pass, "backward");
}

const struct purpose *purpose_of(const struct trace *trace, uint32_t site) {
    static const struct purpose unknown;
    static const struct purpose *rows;
    static size_t count;
    if (!rows)
        rows = data_table_read(purposes_text, purpose_columns, &count);
    struct stack inner = stack_inside_users_frame(site_stack(trace, site));
    bool is_on_backward_thread = site_is_backward_thread(trace, site);
    for (const struct purpose *row = rows; row < rows + count; row++)
        if (is_on_backward_thread ? is_backward_pass(row) : stack_has_frame(inner, row->frames))
            return row;
    return &unknown;
}

uint64_t first_collective_of_handler(const struct trace *trace, const struct communicator *entry, uint64_t oldest) {
    struct number_map seen = {0};
    uint64_t number = oldest;
    for (; number < entry->count; number++) {
        uint32_t site = entry->collectives[number % KEPT_COLLECTIVES].site;
        if (!(*map_at(&seen, site))++ && purpose_of(trace, site)->signal)
            break;
    }
    map_free(&seen);
    return number;
}

static bool are_same_line(const struct trace *trace, uint32_t a, uint32_t b) {
    const struct site_item *left = site_item(trace, a, SITE_FRAME), *right = site_item(trace, b, SITE_FRAME);
    return left && right && left->first == right->first && left->second == right->second;
}

/* The trace does not say which call of backward() a collective belongs to, so this is what all those calls share: their
 * line and the callers, their line alone, or only the callers. */
static struct stack stack_of_backward_calls(const struct trace *trace) {
    enum { MOST_CALLS = 256 };
    uint32_t first = 0, shared = 0, calls = 0;
    bool have_one_line = true;
    for (uint32_t id = 1; id < site_count(trace); id++) {
        if (!site_item(trace, id, SITE_LAUNCH) || !site_starts_backward_pass(trace, id))
            continue;
        if (++calls > MOST_CALLS)
            return (struct stack){0};
        uint32_t call = site_users_frame(trace, site_stack_id(trace, id));
        if (!first)
            first = shared = call;
        shared = site_common_stack(trace, shared, call);
        have_one_line &= are_same_line(trace, first, call);
    }
    if (shared == first || !have_one_line)
        return site_stack(trace, shared);
    struct stack stack = site_stack(trace, first);
    return stack_from_frames(stack.frames, min_u64(stack.count, 1));
}

struct stack origin_stack(const struct trace *trace, uint32_t site) {
    struct stack own = site_stack(trace, site);
    if ((own.user && frame_is_users(own.user)) || !is_backward_pass(purpose_of(trace, site)))
        return own;
    struct stack caller = stack_of_backward_calls(trace);
    return caller.count ? caller : own;
}

const char *origin_text(const struct trace *trace, uint32_t site) {
    struct stack stack = origin_stack(trace, site);
    const char *words = purpose_of(trace, site)->words;
    return text("%s%s", stack.user ? text(" at %s", stack_frame_text(trace, stack.user)) : "",
                words ? text(" (%s)", words) : "");
}

const char *line_run_alone(const struct trace *trace, uint32_t site, const struct trace *other) {
    struct number_map seen = {0};
    if (!site || other->file.header.losses[LOSS_SITES])
        return NULL;
    *map_at(&seen, 0) = true;
    for (uint32_t id = 1; id < site_count(other); id++)
        *map_at(&seen, site_users_line_key(other, id)) = true;
    uint32_t id = 1;
    for (; id <= site && id < site_count(trace); id++)
        *map_at(&seen, site_users_line_key(trace, id)) = true;
    while (id < site_count(trace) && map_get(&seen, site_users_line_key(trace, id)))
        id++;
    map_free(&seen);
    struct stack stack = site_stack(trace, id);
    return stack.count ? stack_frame_text(trace, stack.frames) : NULL;
}

/* The earlier row is the rarer purpose, such as a checkpoint beside a training step, so its fix is the likelier one. */
const char *fix_for_purposes(const struct purpose *a, const struct purpose *b) {
    if (a == b)
        return a->if_different;
    const char *fix = a->if_alone ?: b->if_alone;
    if (a->if_alone && b->if_alone && b < a)
        fix = b->if_alone;
    return fix ? text("%s Also look for a branch on the rank or on the data before either line.", fix) : NULL;
}
