#include "decoder/stack/stack.h"

#include "common/format/sites.h"
#include "decoder/base/text.h"
#include "decoder/knowledge/frameworks.h"
#include "decoder/stack/site.h"
#include "decoder/stack/symbols.h"
#include "decoder/trace/process.h"

enum { MOST_FRAMES = 256, MOST_SYMBOLIZED = 24 };

/* torch.compile names its files by a hash of 52 characters, wherever its cache is. `python -c` has a <string> too. */
static bool is_generated_python(const struct stack_frame *frame) {
    const char *name = file_name(frame->file);
    bool is_hash = *name == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == 52;
    return is_hash ||
           (same_text(frame->file, "<string>") && matches(any_framework()->generated_functions, frame->function));
}

bool frame_is_users(const struct stack_frame *frame) {
    const struct framework *known = any_framework();
    if (same_text(frame->language, "python"))
        return !matches(known->python_files, frame->file) && !is_generated_python(frame);
    if (same_text(frame->language, "julia")) /* Base's files have relative names */
        return (*frame->file == '/' && !matches(known->julia_files, frame->file)) ||
               matches("REPL* In[[]* none", frame->file);
    return *frame->file && !matches(known->native_libraries, file_name(frame->file)) &&
           !matches(known->native_files, frame->file) && !matches(known->native_functions, frame->function);
}

static bool is_compilers(const struct stack_frame *frame) {
    return matches(any_framework()->compiler_frames, frame->file);
}

/* The proxies of multiprocessing's managers have methods that were made from a string. */
static bool is_proxy(struct stack stack, size_t index) {
    return index && same_text(stack.frames[index].file, "<string>") &&
           same_text(stack.frames[index - 1].function, "_callmethod");
}

static struct stack with_user_frame(struct stack stack) {
    bool inside_compiled = false;
    for (size_t i = stack.count; i-- > 0;) {
        /* A stub is called by a function that stands where the kernel is defined, not where it is launched. */
        bool stands_for_kernel =
            i && strstr(stack.frames[i - 1].function, "__device_stub_") && stack.user && stack.user->line;
        /* torch.compile rewrites a function into a call of its graph, which has the line of the function's `def`. */
        bool is_rewritten = inside_compiled && i && is_compilers(&stack.frames[i - 1]) && stack.user;
        inside_compiled |= is_compilers(&stack.frames[i]);
        if (frame_is_users(&stack.frames[i]) && !stands_for_kernel && !is_rewritten && !is_proxy(stack, i))
            stack.user = &stack.frames[i];
    }
    stack.user = stack.user || !stack.count ? stack.user : stack.frames;
    return stack;
}

struct stack stack_from_frames(const struct stack_frame *frames, size_t count) {
    return with_user_frame((struct stack){.frames = frames, .count = count});
}

struct stack stack_inside_users_frame(struct stack stack) {
    size_t count = 0;
    while (count < stack.count && (!frame_is_users(&stack.frames[count]) || is_proxy(stack, count)))
        count++;
    return stack_from_frames(stack.frames, count);
}

size_t stack_find_frame(struct stack stack, const char *patterns) {
    struct arena mark = scratch;
    size_t i = 0;
    while (i < stack.count && !matches(patterns, text("%s:%s", stack.frames[i].file, stack.frames[i].function)))
        i++;
    arena_rewind(&scratch, mark);
    return i;
}

bool stack_has_frame(struct stack stack, const char *patterns) {
    return stack_find_frame(stack, patterns) < stack.count;
}

struct stack notes_source_stack(const struct note_list *notes) {
    struct stack_frame *frames = arena_allocate(&scratch, MOST_FRAMES * sizeof *frames);
    struct stack stack = {.frames = frames};
    for (const struct note *note = NULL; stack.count < MOST_FRAMES && (note = notes_next(notes, NOTE_SOURCE, note));) {
        if (!note_text(note, FIELD_SOURCE_FILE, NULL))
            continue;
        frames[stack.count++] =
            (struct stack_frame){note_text(note, FIELD_SOURCE_FILE, ""), note_text(note, FIELD_SOURCE_FUNCTION, ""),
                                 note_int(note, FIELD_SOURCE_LINE, 0), note_text(note, FIELD_SOURCE_LANGUAGE, ""), 0};
        stack.from_main_thread |= note_int(note, FIELD_SOURCE_MAIN_THREAD, 0) != 0;
    }
    return with_user_frame(stack);
}

static const char *build_id_of(const struct note *module) {
    size_t size;
    const uint8_t *id = note_bytes(module, FIELD_MODULE_BUILD_ID, &size);
    const char *digits = "";
    for (size_t i = 0; i < min_u64(size, LONGEST_BUILD_ID); i++)
        digits = text("%s%02x", digits, id[i]);
    return digits;
}

struct stack notes_native_stack(const struct note_list *notes, const struct note *first, bool symbolize) {
    struct stack_frame *frames = arena_allocate(&scratch, MOST_FRAMES * sizeof *frames);
    struct stack stack = {.frames = frames};
    size_t symbolized = 0;
    for (const struct note *note = NULL;
         notes && stack.count + MOST_INLINED < MOST_FRAMES && (note = notes_next(notes, NOTE_NATIVE, note));) {
        if (first && note < first)
            continue;
        const char *exported_name = note_text(note, FIELD_NATIVE_FUNCTION, "");
        const struct note *module =
            notes_find(notes, NOTE_MODULE, FIELD_MODULE_ID, note_int(note, FIELD_NATIVE_MODULE, 0));
        struct stack_frame *frame = &frames[stack.count];
        *frame = (struct stack_frame){note_text(module, FIELD_MODULE_PATH, ""), "", 0, "native",
                                      (uint64_t)note_int(note, FIELD_NATIVE_ADDRESS, 0) -
                                          (uint64_t)note_int(module, FIELD_MODULE_BASE, 0)};
        bool wanted = symbolize && module && frame_is_users(frame) && symbolized++ < MOST_SYMBOLIZED;
        stack.count += wanted ? symbolize_frame(build_id_of(module), frame) : 1;
        if (!frame->line && *exported_name) /* without debug information, addr2line takes the nearest symbol */
            frame->function = exported_name;
    }
    return with_user_frame(stack);
}

struct stack call_native_stack(const struct call *call, bool symbolize) {
    return notes_native_stack(call->incident ? &call->incident->notes : NULL, NULL, symbolize);
}

struct stack call_stack(const struct call *call, bool symbolize) {
    struct stack source = notes_source_stack(call->incident ? &call->incident->notes : NULL);
    if (source.count)
        return source;
    const struct note *note = call->incident ? notes_first(&call->incident->notes, NOTE_SITE) : NULL;
    struct stack site = site_stack(call->trace, note ? (uint32_t)note_int(note, FIELD_SITE_ID, 0) : call_site(call));
    return site.count ? site : call_native_stack(call, symbolize);
}

const char *stack_frame_text(const struct trace *trace, const struct stack_frame *frame) {
    const char *folder = text("%s/", trace_process_text(trace, FIELD_PROCESS_FOLDER));
    const char *file =
        strlen(folder) > 2 && starts_with(frame->file, folder) ? frame->file + strlen(folder) : frame->file;
    const char *place = frame->line > 0 || !same_text(frame->language, "native")
                            ? text("%s:%" PRId64, file, frame->line)
                            : text("%s+0x%" PRIx64, file, frame->offset);
    return *frame->function ? text("%s in %s", place, shortened(frame->function, 100)) : place;
}
