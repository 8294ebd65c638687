/* CPython's stack, read without the GIL. Every read goes through peek(), so a frame that another thread is changing,
 * or a build with another layout, gives a short stack and never a crash. */
#include "shim/os/loaded.h"
#include "shim/os/peek.h"
#include "shim/stack/python_layout.h"
#include "shim/stack/python_lines.h"
#include "shim/stack/stack.h"

enum { MOST_THREADS = 1024, TEXT_SIZE = 512, BYTES_AN_INSTRUCTION = 2 };

/* Copies of as much of a frame and its code as any layout reaches. */
struct frame_copy {
    uintptr_t code_address;
    uint8_t frame[112], code[240];
};

static size_t put_utf8(char *into, uint32_t character) {
    if (character >= 0xdc80 && character <= 0xdcff) /* how Python holds a path's bytes that are not UTF-8 */
        return *into = (char)character, 1;
    size_t extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    into[0] = (char)(extra ? 0xff80U >> extra | character >> 6 * extra : character);
    for (size_t i = 1; i <= extra; i++)
        into[i] = (char)(0x80 | (character >> 6 * (extra - i) & 0x3f));
    return extra + 1;
}

static bool add_text(const struct python_layout *layout, uintptr_t object, const char *key, struct note_writer *notes) {
    enum { WIDTH_MASK = 7, LARGEST_CHARACTER = 0x1fffff };
    uint8_t head[UINT8_MAX], raw[TEXT_SIZE];
    char text[TEXT_SIZE + 8];
    size_t head_size = layout->text.state + sizeof(uint32_t), length = 0;
    if (peek(head, object, head_size) != head_size)
        return false;
    uint64_t state = load_unsigned(head + layout->text.state, sizeof(uint32_t));
    size_t width = state >> layout->text.width_bit & WIDTH_MASK;
    bool compact = state >> layout->text.compact_bit & 1, ascii = state >> layout->text.ascii_bit & 1;
    if (!compact || (width != 1 && width != 2 && width != 4))
        return false;
    size_t size = min_u64(load_unsigned(head + layout->text.length, sizeof size), sizeof raw / width) * width;
    size = peek(raw, object + (ascii ? layout->text.ascii_data : layout->text.compact_data), size);
    for (size_t at = 0; at + width <= size && length < TEXT_SIZE; at += width)
        length += put_utf8(text + length, (uint32_t)load_unsigned(raw + at, width) & LARGEST_CHARACTER);
    text[length] = '\0';
    note_add_text(notes, key, text);
    return true;
}

static uintptr_t code_word(const struct frame_copy *copy, size_t offset) {
    return load_unsigned(copy->code + offset, sizeof(uintptr_t));
}

static int code_int(const struct frame_copy *copy, size_t offset) {
    return (int)load_unsigned(copy->code + offset, sizeof(int));
}

/* In bytes of bytecode. */
static int64_t offset_of(const struct python_layout *layout, const struct frame_copy *copy) {
    uint64_t position = python_frame_position(layout, copy->frame);
    if (!layout->code.start) /* 3.10 counts instructions */
        return sign_extend(position, sizeof(int)) * (layout->minor == 10 ? BYTES_AN_INSTRUCTION : 1);
    if (!layout->code.copies)
        return (int64_t)(position - copy->code_address - layout->code.start);
    uint64_t index = load_unsigned(copy->frame + layout->frame.copy_index, sizeof(int));
    uintptr_t copies = code_word(copy, layout->code.copies) + layout->code.first_copy;
    return (int64_t)(position - peek_word(copies + index * sizeof(uintptr_t)));
}

/* Python's own tracebacks leave these out. One stands between a class and its __init__, from 3.13 on. */
static bool has_not_begun(const struct python_layout *layout, const struct frame_copy *copy) {
    return layout->code.first_traceable &&
           offset_of(layout, copy) < (int64_t)code_int(copy, layout->code.first_traceable) * BYTES_AN_INSTRUCTION;
}

static int line_of(const struct python_layout *layout, const struct frame_copy *copy) {
    uintptr_t table = code_word(copy, layout->code.lines);
    struct python_lines lines = {.minor = layout->minor,
                                 .first_line = code_int(copy, layout->code.first_line),
                                 .table = table + layout->bytes.data,
                                 .table_size = peek_word(table + layout->bytes.size)};
    return python_line_at(&lines, offset_of(layout, copy));
}

static bool describe_frame(const struct python_layout *layout, const struct frame_copy *copy,
                           struct note_writer *notes) {
    note_begin(notes, "source");
    note_add_text(notes, "language", "python");
    if (!add_text(layout, code_word(copy, layout->code.file), "file", notes) ||
        !add_text(layout, code_word(copy, layout->code.name), "function", notes))
        return false;
    note_add_int(notes, "line", line_of(layout, copy));
    return true;
}

static size_t describe_thread(const struct python_layout *layout, uintptr_t thread, bool borrowed,
                              struct note_writer *notes) {
    uintptr_t address = thread ? peek_word(thread + layout->thread.frame) : 0;
    size_t count = 0;
    if (address && layout->thread.has_cframe)
        address = peek_word(address + layout->thread.frame_in_cframe);
    for (unsigned depth = 0; depth < MOST_PYTHON_FRAMES; depth++) {
        struct frame_copy copy = {0};
        if (peek(copy.frame, address, sizeof copy.frame) <= max_u64(layout->frame.owner, layout->frame.position + 3U))
            break;
        address = load_unsigned(copy.frame + layout->frame.back, sizeof address);
        if (!python_frame_has_code(layout, copy.frame))
            continue;
        copy.code_address = python_frame_code(layout, copy.frame);
        if (peek(copy.code, copy.code_address, sizeof copy.code) < layout->code.lines + sizeof(uintptr_t))
            break;
        if (has_not_begun(layout, &copy))
            continue;
        if (!describe_frame(layout, &copy, notes))
            break;
        if (borrowed)
            note_add_int(notes, "main_thread", true);
        count++;
    }
    return count;
}

/* The list runs from the newest thread to the oldest. */
static uintptr_t main_thread(const struct python *python) {
    uintptr_t interpreter = python->main_interpreter && python->first_thread ? python->main_interpreter() : 0;
    uintptr_t thread = interpreter ? python->first_thread(interpreter) : 0, next;
    for (unsigned step = 0; thread && step < MOST_THREADS; step++, thread = next)
        if (!(next = peek_word(thread + python->layout->thread.next)))
            break;
    return thread;
}

void python_describe_stack(struct note_writer *notes) {
    struct python python = {0};
    loaded_for_each_ready(python_find_in, &python);
    if (python.this_thread && !python.layout) {
        note_begin(notes, "unknown_python");
        note_add_int(notes, "minor", python.minor);
    }
    /* Autograd's and XLA's workers run no Python. The main thread is usually waiting for them, at the user's line. */
    if (python.this_thread && python.layout && !describe_thread(python.layout, python.this_thread(), false, notes))
        describe_thread(python.layout, main_thread(&python), true, notes);
}

void python_describe_own_stack(struct note_writer *notes) {
    struct python python = {0};
    loaded_for_each_from_start_up(python_find_in, &python);
    if (python.this_thread && python.layout)
        describe_thread(python.layout, python.this_thread(), false, notes);
}
