#include "decoder/model/site.h"

#include "decoder/base/text.h"
#include "decoder/model/symbols.h"

enum { MOST_FRAMES = 256, ITEMS_READ_AT_ONCE = 4096 };

struct site_table {
    const struct site_item *items;
    uint8_t *kinds; /* by id; SITE_END for one that lies inside a text */
    uint32_t count;
};

/* Since an item refers only to earlier ones, every walk through them ends. */
static bool is_sound(const struct site_item *item, uint32_t id, size_t available) {
    if (item->kind == SITE_TEXT)
        return item->size && id + site_item_span(item) <= available && !((const char *)(item + 1))[item->size - 1];
    return item->kind != SITE_END && !item->size && item->parent < id && item->first < id;
}

static struct site_table *read_table(struct trace *trace) {
    struct site_table *table = arena_allocate(&trace->arena, sizeof *table);
    size_t capacity = trace->file.header.regions[REGION_SITES].size / sizeof(struct site_item), available = 0;
    struct site_item *items = allocate(capacity * sizeof *items);
    uint8_t *kinds = allocate(capacity + 1);
    uint32_t id = 1;
    for (; id < capacity; id += site_item_span(&items[id])) {
        if (id + LONGEST_SITE_TEXT / sizeof *items + 1 > available) {
            size_t more = min_u64(capacity - available, ITEMS_READ_AT_ONCE);
            trace_file_read(&trace->file, REGION_SITES, available * sizeof *items, items + available,
                            more * sizeof *items);
            available += more;
        }
        if (!is_sound(&items[id], id, available))
            break;
        kinds[id] = items[id].kind;
    }
    table->count = (uint32_t)min_u64(id, capacity);
    table->items = arena_copy(&trace->arena, items, table->count * sizeof *items);
    table->kinds = arena_copy(&trace->arena, kinds, table->count);
    free(items);
    free(kinds);
    return table;
}

static const struct site_table *table_of(const struct trace *trace) {
    if (!trace->sites)
        ((struct trace *)trace)->sites = read_table((struct trace *)trace);
    return trace->sites;
}

uint32_t site_count(const struct trace *trace) {
    return table_of(trace)->count;
}

const struct site_item *site_item(const struct trace *trace, uint32_t id, enum site_kind kind) {
    const struct site_table *table = table_of(trace);
    return id < table->count && table->kinds[id] == kind ? &table->items[id] : NULL;
}

const char *site_text(const struct trace *trace, uint32_t id) {
    const struct site_item *item = site_item(trace, id, SITE_TEXT);
    if (item && item->second)
        item = site_item(trace, item->second, SITE_TEXT);
    return item ? (const char *)(item + 1) : "";
}

static uint32_t stack_id(const struct trace *trace, uint32_t id) {
    const struct site_item *launch = site_item(trace, id, SITE_LAUNCH);
    return launch ? launch->parent : id;
}

const char *site_thread(const struct trace *trace, uint32_t id) {
    const struct site_item *thread = site_item(trace, stack_id(trace, id), SITE_THREAD);
    return thread ? site_text(trace, thread->first) : NULL;
}

struct stack site_stack(const struct trace *trace, uint32_t id) {
    const struct site_item *innermost = site_item(trace, stack_id(trace, id), SITE_FRAME);
    struct stack_frame frames[MOST_FRAMES];
    size_t count = 0;
    for (const struct site_item *item = innermost; item && count + MOST_INLINED < MOST_FRAMES;
         item = site_item(trace, item->parent, SITE_FRAME)) {
        const struct site_item *function = site_item(trace, item->first, SITE_FUNCTION);
        if (!function)
            return (struct stack){0};
        const char *file = site_text(trace, function->first), *name = site_text(trace, function->second);
        const char *language = site_language_name(function->language);
        if (function->language < SITE_NATIVE) {
            frames[count++] = (struct stack_frame){file, name, (int32_t)item->second, language, 0};
        } else {
            frames[count] = (struct stack_frame){file, "", 0, language, item->second};
            count += frame_is_users(&frames[count]) ? symbolize_frame(name, &frames[count]) : 1;
        }
    }
    return stack_from_frames(arena_copy(&scratch, frames, count * sizeof *frames), count);
}
