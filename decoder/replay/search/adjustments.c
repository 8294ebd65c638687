#include "decoder/replay/search/adjustments.h"

enum { USUAL_MULTIPLE = 16, LARGEST_MULTIPLE = 128 };

const char *change_kind_name(enum change_kind kind) {
    static const char *const names[CHANGE_KINDS] = {"value",     "alignment", "leading dimension",
                                                    "workspace", "algorithm", "padding",
                                                    "transpose", "layout",    "size",
                                                    "type",      "size",      "other"};
    return names[kind];
}

struct adjustment *add_adjustment(struct adjustments *adjustments, enum change_kind kind, struct cell cell) {
    struct adjustment *adjustment = cell.value && adjustments->count < MOST_ADJUSTMENTS
                                        ? &adjustments->list[adjustments->count++]
                                        : arena_allocate(&scratch, sizeof *adjustment);
    *adjustment = (struct adjustment){.kind = kind, .cell = cell, .cautious = cell.recorded};
    return adjustment;
}

void add_option(struct adjustment *adjustment, int64_t value) {
    bool known = value == adjustment->cell.recorded;
    for (size_t i = 0; i < adjustment->option_count; i++)
        known |= adjustment->options[i] == value;
    if (!known && adjustment->option_count < MOST_OPTIONS)
        adjustment->options[adjustment->option_count++] = value;
}

void add_cell(struct cells *cells, struct cell cell) {
    for (size_t i = 0; i < cells->count; i++)
        if (cells->list[i].value == cell.value)
            return;
    if (!cell.value)
        return;
    if ((cells->count & (cells->count - 1)) == 0) {
        struct cell *list = arena_allocate(&scratch, (2 * cells->count + 1) * sizeof *list);
        cells->list = cells->count ? memcpy(list, cells->list, cells->count * sizeof *list) : list;
    }
    cells->list[cells->count++] = cell;
}

struct adjustment *add_padding_adjustment(struct adjustments *adjustments, struct cell size, int64_t unit) {
    struct adjustment *adjustment =
        add_adjustment(adjustments, size.recorded > 0 ? CHANGE_PADDING : CHANGE_VALUE, size);
    for (int64_t multiple = 1; multiple <= LARGEST_MULTIPLE; multiple *= 2)
        add_option(adjustment, size_multiple(size.recorded, size_times(unit, multiple)));
    adjustment->cautious = size_multiple(size.recorded, size_times(unit, USUAL_MULTIPLE));
    return adjustment;
}

struct adjustment *add_shrinking_adjustment(struct adjustments *adjustments, struct cell size, int64_t least,
                                            bool is_large) {
    struct adjustment *adjustment = add_adjustment(adjustments, is_large ? CHANGE_SIZE : CHANGE_SMALL_SIZE, size);
    adjustment->ordered = true;
    for (int64_t smaller = size.recorded / 2; smaller > least; smaller /= 8)
        add_option(adjustment, smaller);
    if (size.recorded > least)
        add_option(adjustment, least);
    if (is_large && size.recorded > LARGEST_MULTIPLE)
        adjustment->cautious = larger(least, LARGEST_MULTIPLE / 2);
    return adjustment;
}

static void add_alignment_adjustments(struct adjustments *adjustments, const struct plan *plan) {
    static const struct api_param bytes = {.base = API_INT, .size = 8, .type_name = ""};
    for (struct plan_buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
        struct cell cell = {&buffer->alignment, buffer->recorded_alignment, &bytes, buffer->name, NULL};
        struct adjustment *adjustment = add_adjustment(adjustments, CHANGE_ALIGNMENT, cell);
        for (int64_t alignment = 2 * cell.recorded; alignment <= FULL_ALIGNMENT; alignment *= 2)
            add_option(adjustment, adjustment->cautious = alignment);
    }
}

struct adjustments adjustments_find(const struct problem *problem) {
    struct adjustments found = {arena_allocate(&scratch, MOST_ADJUSTMENTS * sizeof *found.list), 0};
    add_alignment_adjustments(&found, problem->plan);
    add_tensor_adjustments(&found, problem);
    add_matrix_adjustments(&found, problem);
    add_argument_adjustments(&found, problem);
    struct adjustments sorted = {arena_allocate(&scratch, found.count * sizeof *found.list), 0};
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        for (size_t i = 0; i < found.count; i++)
            if (found.list[i].kind == kind && found.list[i].option_count)
                sorted.list[sorted.count++] = found.list[i];
    return sorted;
}
