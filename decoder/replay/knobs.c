#include "decoder/replay/knobs.h"

enum { USUAL_MULTIPLE = 16, LARGEST_MULTIPLE = 128 };

const char *change_kind_name(enum change_kind kind) {
    static const char *const names[CHANGE_KINDS] = {"value",     "alignment", "leading dimension",
                                                    "workspace", "algorithm", "padding",
                                                    "transpose", "layout",    "size",
                                                    "type",      "size",      "other"};
    return names[kind];
}

struct knob *add_knob(struct knobs *knobs, enum change_kind kind, struct site site) {
    struct knob *knob =
        site.value && knobs->count < MOST_KNOBS ? &knobs->list[knobs->count++] : arena_allocate(&scratch, sizeof *knob);
    *knob = (struct knob){.kind = kind, .site = site, .cautious = site.recorded};
    return knob;
}

void add_option(struct knob *knob, int64_t value) {
    bool known = value == knob->site.recorded;
    for (size_t i = 0; i < knob->option_count; i++)
        known |= knob->options[i] == value;
    if (!known && knob->option_count < MOST_OPTIONS)
        knob->options[knob->option_count++] = value;
}

void add_site(struct sites *sites, struct site site) {
    for (size_t i = 0; i < sites->count; i++)
        if (sites->list[i].value == site.value)
            return;
    if (!site.value)
        return;
    if ((sites->count & (sites->count - 1)) == 0) {
        struct site *list = arena_allocate(&scratch, (2 * sites->count + 1) * sizeof *list);
        sites->list = sites->count ? memcpy(list, sites->list, sites->count * sizeof *list) : list;
    }
    sites->list[sites->count++] = site;
}

struct knob *add_padding_knob(struct knobs *knobs, struct site size, int64_t unit) {
    struct knob *knob = add_knob(knobs, size.recorded > 0 ? CHANGE_PADDING : CHANGE_VALUE, size);
    for (int64_t multiple = 1; multiple <= LARGEST_MULTIPLE; multiple *= 2)
        add_option(knob, size_multiple(size.recorded, size_times(unit, multiple)));
    knob->cautious = size_multiple(size.recorded, size_times(unit, USUAL_MULTIPLE));
    return knob;
}

struct knob *add_shrinking_knob(struct knobs *knobs, struct site size, int64_t least, bool is_large) {
    struct knob *knob = add_knob(knobs, is_large ? CHANGE_SIZE : CHANGE_SMALL_SIZE, size);
    knob->ordered = true;
    for (int64_t smaller = size.recorded / 2; smaller > least; smaller /= 8)
        add_option(knob, smaller);
    if (size.recorded > least)
        add_option(knob, least);
    if (is_large && size.recorded > LARGEST_MULTIPLE)
        knob->cautious = larger(least, LARGEST_MULTIPLE / 2);
    return knob;
}

static void add_alignment_knobs(struct knobs *knobs, const struct plan *plan) {
    static const struct api_param bytes = {.base = API_INT, .size = 8, .type_name = ""};
    for (struct plan_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
        struct site site = {&buffer->alignment, buffer->recorded_alignment, &bytes, buffer->name, NULL};
        struct knob *knob = add_knob(knobs, CHANGE_ALIGNMENT, site);
        for (int64_t alignment = 2 * site.recorded; alignment <= FULL_ALIGNMENT; alignment *= 2)
            add_option(knob, knob->cautious = alignment);
    }
}

struct knobs knobs_find(const struct problem *problem) {
    struct knobs found = {arena_allocate(&scratch, MOST_KNOBS * sizeof *found.list), 0};
    add_alignment_knobs(&found, problem->plan);
    add_tensor_knobs(&found, problem);
    add_matrix_knobs(&found, problem);
    add_argument_knobs(&found, problem);
    struct knobs sorted = {arena_allocate(&scratch, found.count * sizeof *found.list), 0};
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        for (size_t i = 0; i < found.count; i++)
            if (found.list[i].kind == kind && found.list[i].option_count)
                sorted.list[sorted.count++] = found.list[i];
    return sorted;
}
