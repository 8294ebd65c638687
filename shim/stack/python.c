/* CPython's stack, read without the GIL. Every read goes through peek(), so a frame that another thread is changing,
 * or a build with another layout, gives a short stack and never a crash. */
#include "shim/os/loaded.h"
#include "shim/os/peek.h"
#include "shim/stack/python_lines.h"
#include "shim/stack/stack.h"

enum { MOST_FRAMES = 128, MOST_THREADS = 1024, TEXT_SIZE = 512 };

/* Offsets that are the same in every version. */
enum { THREAD_NEXT = 8, OBJECT_SIZE = 16, BYTES_DATA = 32, TEXT_STATE = 32 };
enum { FIRST_OWNER_WITHOUT_CODE = 3 /* frames that the interpreter makes for itself */ };

static const struct python_layout {
    uint8_t minor;
    struct {
        uint8_t frame;
        int8_t cframe_step; /* a further step through a _PyCFrame, or -1 */
    } thread;
    struct {
        uint8_t back, code, position, owner;
    } frame;
    struct {
        uint8_t file, name, first_line, lines, start;
    } code;
    struct {
        uint8_t ascii_data, compact_data;
    } text;
} layouts[] = {
    {.minor = 9,
     .thread = {.frame = 24, .cframe_step = -1},
     .frame = {.back = 24, .code = 32, .position = 104, .owner = 0},
     .code = {.file = 104, .name = 112, .first_line = 40, .lines = 120, .start = 0},
     .text = {.ascii_data = 48, .compact_data = 72}},
    {.minor = 10,
     .thread = {.frame = 24, .cframe_step = -1},
     .frame = {.back = 24, .code = 32, .position = 96, .owner = 0},
     .code = {.file = 104, .name = 112, .first_line = 40, .lines = 120, .start = 0},
     .text = {.ascii_data = 48, .compact_data = 72}},
    {.minor = 11,
     .thread = {.frame = 56, .cframe_step = 8},
     .frame = {.back = 48, .code = 32, .position = 56, .owner = 69},
     .code = {.file = 112, .name = 120, .first_line = 72, .lines = 136, .start = 184},
     .text = {.ascii_data = 48, .compact_data = 72}},
    {.minor = 12,
     .thread = {.frame = 56, .cframe_step = 0},
     .frame = {.back = 8, .code = 0, .position = 56, .owner = 70},
     .code = {.file = 112, .name = 120, .first_line = 68, .lines = 136, .start = 192},
     .text = {.ascii_data = 40, .compact_data = 56}},
    {.minor = 13,
     .thread = {.frame = 72, .cframe_step = -1},
     .frame = {.back = 8, .code = 0, .position = 56, .owner = 70},
     .code = {.file = 112, .name = 120, .first_line = 68, .lines = 136, .start = 200},
     .text = {.ascii_data = 40, .compact_data = 56}},
    {.minor = 14,
     .thread = {.frame = 72, .cframe_step = -1},
     .frame = {.back = 8, .code = 0, .position = 56, .owner = 74},
     .code = {.file = 112, .name = 120, .first_line = 68, .lines = 136, .start = 208},
     .text = {.ascii_data = 40, .compact_data = 56}},
};

struct interpreter {
    const struct python_layout *layout;
    uintptr_t (*this_thread)(void), (*main_interpreter)(void), (*first_thread)(uintptr_t interpreter);
};

static unsigned minor_version(const struct elf_object *object) {
    uintptr_t version = elf_address(object, "Py_Version");
    if (elf_address(object, "_Py_DecRefShared")) /* a free-threaded build, whose objects are laid out otherwise */
        return 0;
    if (version)
        return *(const unsigned long *)version >> 16 & 0xff;
    return elf_address(object, "Py_NewRef") ? 10 : elf_address(object, "PyFrame_GetCode") ? 9 : 0;
}

static bool find_interpreter(const struct elf_object *object, void *context) {
    struct interpreter *python = context;
    if (!(python->this_thread = (uintptr_t(*)(void))elf_address(object, "PyGILState_GetThisThreadState")))
        return false;
    python->main_interpreter = (uintptr_t(*)(void))elf_address(object, "PyInterpreterState_Main");
    python->first_thread = (uintptr_t(*)(uintptr_t))elf_address(object, "PyInterpreterState_ThreadHead");
    unsigned minor = minor_version(object);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor)
            python->layout = &layouts[i];
    return true;
}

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
    uint8_t head[TEXT_STATE + 1], raw[TEXT_SIZE];
    char text[TEXT_SIZE + 8];
    if (peek(head, object, sizeof head) != sizeof head)
        return false;
    size_t width = head[TEXT_STATE] >> 2 & 7, length = 0;
    bool compact = head[TEXT_STATE] & 0x20, ascii = head[TEXT_STATE] & 0x40;
    if (!compact || (width != 1 && width != 2 && width != 4))
        return false;
    size_t size = min_u64(load_unsigned(head + OBJECT_SIZE, 8), sizeof raw / width) * width;
    size = peek(raw, object + (ascii ? layout->text.ascii_data : layout->text.compact_data), size);
    for (size_t at = 0; at + width <= size && length < TEXT_SIZE; at += width)
        length += put_utf8(text + length, (uint32_t)load_unsigned(raw + at, width) & 0x1fffff);
    text[length] = '\0';
    note_add_text(notes, key, text);
    return true;
}

static int line_of(const struct python_layout *layout, const uint8_t *frame, uintptr_t code_address,
                   const uint8_t *code) {
    uintptr_t table = load_unsigned(code + layout->code.lines, 8);
    struct python_lines lines = {.minor = layout->minor,
                                 .first_line = (int)load_unsigned(code + layout->code.first_line, 4),
                                 .table = table + BYTES_DATA,
                                 .table_size = peek_word(table + OBJECT_SIZE)};
    int64_t offset = (int64_t)(load_unsigned(frame + layout->frame.position, 8) - code_address - layout->code.start);
    if (layout->minor <= 10) /* an index, not a pointer; from 3.10 on it counts instructions of two bytes */
        offset = sign_extend(load_unsigned(frame + layout->frame.position, 4), 4) * (layout->minor == 10 ? 2 : 1);
    return python_line_at(&lines, offset);
}

static size_t describe_thread(const struct python_layout *layout, uintptr_t thread, bool borrowed,
                              struct note_writer *notes) {
    uintptr_t address = thread ? peek_word(thread + layout->thread.frame) : 0;
    uint8_t frame[112], code[144];
    size_t count = 0;
    if (address && layout->thread.cframe_step >= 0)
        address = peek_word(address + (uintptr_t)layout->thread.cframe_step);
    for (unsigned step = 0; step < MOST_FRAMES; step++, address = load_unsigned(frame + layout->frame.back, 8)) {
        if (peek(frame, address, sizeof frame) <= max_u64(layout->frame.owner, layout->frame.position + 3U))
            break;
        if (layout->minor >= 12 && frame[layout->frame.owner] >= FIRST_OWNER_WITHOUT_CODE)
            continue;
        uintptr_t code_address = round_down(load_unsigned(frame + layout->frame.code, 8), 8); /* 3.14 tags it */
        if (peek(code, code_address, sizeof code) != sizeof code)
            break;
        note_begin(notes, "source");
        note_add_text(notes, "language", "python");
        if (!add_text(layout, load_unsigned(code + layout->code.file, 8), "file", notes) ||
            !add_text(layout, load_unsigned(code + layout->code.name, 8), "function", notes))
            break;
        note_add_int(notes, "line", line_of(layout, frame, code_address, code));
        if (borrowed)
            note_add_int(notes, "main_thread", true);
        count++;
    }
    return count;
}

/* The list runs from the newest thread to the oldest. */
static uintptr_t main_thread(const struct interpreter *python) {
    uintptr_t interpreter = python->main_interpreter && python->first_thread ? python->main_interpreter() : 0;
    uintptr_t thread = interpreter ? python->first_thread(interpreter) : 0, next;
    for (unsigned step = 0; thread && step < MOST_THREADS && (next = peek_word(thread + THREAD_NEXT)); step++)
        thread = next;
    return thread;
}

void python_describe_stack(struct note_writer *notes) {
    struct interpreter python = {0};
    loaded_for_each_ready(find_interpreter, &python);
    /* Autograd's and XLA's workers run no Python. The main thread is usually waiting for them, at the user's line. */
    if (python.layout && !describe_thread(python.layout, python.this_thread(), false, notes))
        describe_thread(python.layout, main_thread(&python), true, notes);
}
