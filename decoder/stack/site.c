#include "decoder/stack/site.h"

#include "decoder/base/text.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/stack/symbols.h"

enum { MOST_FRAMES = 256, ITEMS_READ_AT_ONCE = 4096 };

struct site_table {
    const struct site_item *items;
    uint8_t *kinds;         /* by id; SITE_END for one that lies inside a text */
    uint32_t *users_frames; /* by id; 0 until it has been worked out */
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
    table->users_frames = arena_allocate(&trace->arena, table->count * sizeof *table->users_frames);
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

uint32_t site_stack_id(const struct trace *trace, uint32_t id) {
    const struct site_item *launch = site_item(trace, id, SITE_LAUNCH);
    return launch ? launch->parent : id;
}

const char *site_thread(const struct trace *trace, uint32_t id) {
    const struct site_item *thread = site_item(trace, site_stack_id(trace, id), SITE_THREAD);
    return thread ? site_text(trace, thread->first) : NULL;
}

static struct stack_frame source_frame(const struct trace *trace, const struct site_item *frame,
                                       const struct site_item *function) {
    return (struct stack_frame){site_text(trace, function->first), site_text(trace, function->second),
                                (int32_t)frame->second, site_language_name(function->language), 0};
}

struct stack site_stack(const struct trace *trace, uint32_t id) {
    const struct site_item *innermost = site_item(trace, site_stack_id(trace, id), SITE_FRAME);
    struct stack_frame frames[MOST_FRAMES];
    size_t count = 0;
    for (const struct site_item *item = innermost; item && count + MOST_INLINED < MOST_FRAMES;
         item = site_item(trace, item->parent, SITE_FRAME)) {
        const struct site_item *function = site_item(trace, item->first, SITE_FUNCTION);
        if (!function)
            return (struct stack){0};
        if (function->language < SITE_NATIVE) {
            frames[count++] = source_frame(trace, item, function);
        } else {
            const char *module = site_text(trace, function->first), *build_id = site_text(trace, function->second);
            frames[count] = (struct stack_frame){module, "", 0, site_language_name(SITE_NATIVE), item->second};
            count += frame_is_users(&frames[count]) ? symbolize_frame(build_id, &frames[count]) : 1;
        }
    }
    return stack_from_frames(arena_copy(&scratch, frames, count * sizeof *frames), count);
}

static const struct site_item *kernel_of(const struct trace *trace, uint32_t id) {
    const struct site_item *launch = site_item(trace, id, SITE_LAUNCH);
    return launch ? site_item(trace, launch->first, SITE_KERNEL) : NULL;
}

const char *site_kernel_name(const struct trace *trace, uint32_t id) {
    const char *name = kernel_of(trace, id) ? site_text(trace, kernel_of(trace, id)->first) : "";
    return *name ? name : NULL;
}

const char *site_launcher(const struct trace *trace, uint32_t id) {
    return kernel_of(trace, id) ? site_text(trace, kernel_of(trace, id)->second) : "";
}

static const struct site_item *function_of(const struct trace *trace, uint32_t id) {
    const struct site_item *frame = site_item(trace, id, SITE_FRAME);
    return frame ? site_item(trace, frame->first, SITE_FUNCTION) : NULL;
}

uint64_t site_users_line_key(const struct trace *trace, uint32_t id) {
    const struct site_item *function = function_of(trace, id);
    if (!function || function->language >= SITE_NATIVE)
        return 0;
    struct stack_frame frame = source_frame(trace, site_item(trace, id, SITE_FRAME), function);
    const char *name = file_name(frame.file); /* hosts may keep the job in different folders */
    return frame_is_users(&frame) ? hash_bytes((uint64_t)frame.line, name, strlen(name)) : 0;
}

bool site_is_backward_thread(const struct trace *trace, uint32_t id) {
    const char *thread = site_thread(trace, id);
    return thread && matches(any_framework()->backward_threads, thread);
}

bool site_starts_backward_pass(const struct trace *trace, uint32_t id) {
    const struct site_item *function = function_of(trace, site_stack_id(trace, id));
    return function && matches(any_framework()->backward_callers, site_text(trace, function->first));
}

/* A native stack is taken whole, since its inlined frames have no items. */
static uint32_t find_users_frame(const struct trace *trace, uint32_t id) {
    const struct site_item *function = function_of(trace, id);
    struct arena mark = scratch;
    struct stack stack = function && function->language < SITE_NATIVE ? site_stack(trace, id) : (struct stack){0};
    for (const struct stack_frame *frame = stack.frames; frame < stack.user && site_item(trace, id, SITE_FRAME);
         frame++)
        id = site_item(trace, id, SITE_FRAME)->parent;
    arena_rewind(&scratch, mark);
    return id;
}

uint32_t site_users_frame(const struct trace *trace, uint32_t stack) {
    if (!site_item(trace, stack, SITE_FRAME))
        return stack;
    uint32_t *known = &table_of(trace)->users_frames[stack];
    return *known = *known ?: find_users_frame(trace, stack);
}

/* A caller's id is lower than its callee's. */
uint32_t site_common_stack(const struct trace *trace, uint32_t a, uint32_t b) {
    for (unsigned step = 0; a != b; step++) {
        uint32_t *inner = a > b ? &a : &b;
        const struct site_item *frame = site_item(trace, *inner, SITE_FRAME);
        if (!frame || step == 2 * MOST_FRAMES)
            return 0;
        *inner = frame->parent;
    }
    return a;
}

uint32_t call_site(const struct call *call) {
    return record_site(call->record, call->function);
}
