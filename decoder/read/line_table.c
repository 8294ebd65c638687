#include "decoder/read/line_table.h"

#include "decoder/base/text.h"

enum opcode { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS };

/* ---- Reading. Each of these moves the span on, and gives zeros at its end. ---- */

static struct span take(struct span *rest, uint64_t size) {
    struct span part = span_part(*rest, 0, min_u64(size, rest->size));
    *rest = span_part(*rest, part.size, rest->size - part.size);
    return part;
}

static uint64_t take_number(struct span *rest, size_t size) {
    return span_number(take(rest, size), 0, size);
}

static uint64_t take_leb(struct span *rest, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; (byte & 0x80) && shift < 64; shift += 7)
        value |= ((byte = take_number(rest, 1)) & 0x7f) << shift;
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static const char *take_text(struct span *rest) {
    const char *found = span_text(*rest, 0);
    take(rest, found ? strlen(found) + 1 : rest->size);
    return found ?: "";
}

/* ---- One unit ---- */

struct unit {
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct span argument_counts, names, program;
};

static bool take_unit(struct span *rest, struct unit *unit) {
    struct span bytes = take(rest, take_number(rest, 4));
    uint64_t version = take_number(&bytes, 2);
    struct span head = take(&bytes, take_number(&bytes, 4));
    unit->instruction_size = (uint8_t)take_number(&head, 1);
    take(&head, version >= 4 ? 2 : 1);
    unit->line_base = (int8_t)take_number(&head, 1);
    unit->line_range = (uint8_t)take_number(&head, 1);
    unit->opcode_base = (uint8_t)take_number(&head, 1);
    unit->argument_counts = take(&head, unit->opcode_base - 1U);
    unit->names = head;
    unit->program = bytes;
    return version >= 2 && version <= 4 && unit->line_range && unit->opcode_base;
}

static const char *file_numbered(const struct unit *unit, uint64_t number) {
    struct span folders = unit->names, files = unit->names;
    while (*take_text(&files))
        continue;
    for (const char *name; *(name = take_text(&files));) {
        uint64_t folder_number = take_leb(&files, false);
        take_leb(&files, false); /* its time, and its size */
        take_leb(&files, false);
        if (--number)
            continue;
        const char *folder = "";
        while (*name != '/' && folder_number-- && *(folder = take_text(&folders)))
            continue;
        return joined(folder, "/", name);
    }
    return NULL;
}

struct row {
    uint64_t address, file, line;
    bool ends_sequence;
};

static bool run_extended(struct span operation, struct row *row) {
    uint64_t code = take_number(&operation, 1);
    if (code == SET_ADDRESS)
        row->address = take_number(&operation, 8);
    return row->ends_sequence = code == END_SEQUENCE;
}

/* Runs one instruction, and returns whether it adds `row` to the table. */
static bool run_one(struct unit *unit, struct row *row) {
    struct span *program = &unit->program;
    unsigned code = (unsigned)take_number(program, 1);
    if (code >= unit->opcode_base || code == CONST_ADD_PC) {
        unsigned step = (code < unit->opcode_base ? UINT8_MAX : code) - unit->opcode_base;
        row->address += (uint64_t)(step / unit->line_range) * unit->instruction_size;
        if (code < unit->opcode_base)
            return false;
        row->line += (uint64_t)(unit->line_base + (int64_t)(step % unit->line_range));
        return true;
    }
    if (code == EXTENDED)
        return run_extended(take(program, take_leb(program, false)), row);
    if (code == ADVANCE_PC)
        row->address += take_leb(program, false) * unit->instruction_size;
    else if (code == FIXED_ADVANCE_PC)
        row->address += take_number(program, 2);
    else if (code == ADVANCE_LINE)
        row->line += take_leb(program, true);
    else if (code == SET_FILE)
        row->file = take_leb(program, false);
    else
        for (uint64_t count = span_number(unit->argument_counts, code - 1, 1); count && program->size; count--)
            take_leb(program, false);
    return code == COPY;
}

struct source_line line_table_find(struct span section, uint64_t address) {
    static const struct row first_row = {.file = 1, .line = 1};
    for (struct unit unit; section.size && take_unit(&section, &unit);) {
        struct row row = first_row, before = {.ends_sequence = true};
        while (unit.program.size) {
            if (!run_one(&unit, &row))
                continue;
            if (!before.ends_sequence && before.address <= address && address < row.address)
                return (struct source_line){file_numbered(&unit, before.file), (int64_t)before.line};
            before = row;
            row = row.ends_sequence ? first_row : row;
        }
    }
    return (struct source_line){0};
}
