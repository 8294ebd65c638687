/* usage: extremes SKETCH...
 * A fuzzer seldom hits the one argument that a rule multiplies. This puts extreme values into every argument,
 * descriptor field and numeric fact of each pinned call, one at a time and then several at once, and runs the rules
 * each time. */
#include "decoder/base/output.h"
#include "decoder/base/text.h"
#include "decoder/rules/judge.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/sketch.h"

#include <unistd.h>

enum { MOST_CELLS = 400, MOST_AT_ONCE = 6, LARGEST_SKETCH = 1 << 17 };

struct cell {
    uint8_t *at;
    size_t size;
    uint64_t original;
};

static struct cell cells[MOST_CELLS];
static size_t cell_count;
static uint64_t judged, random_state;

static void add_cell(const void *at, size_t size) {
    if (cell_count < MOST_CELLS)
        cells[cell_count++] = (struct cell){(uint8_t *)at, size, load_unsigned(at, size)};
}

static void add_arguments(const struct call *call) {
    for (unsigned i = 0; i < call->function->param_count; i++) {
        struct value value = call_value(call, i);
        if (!value.bytes || value.type->base == API_OBJ || value.type->base == API_STR || value.type->base == API_IMAGE)
            continue;
        size_t step = value.type->size > 8 ? 4 : value.type->size, size = min_u64(value.count * value.type->size, 64);
        for (size_t at = 0; at + step <= size; at += step)
            add_cell(value.bytes + at, step);
    }
}

static void add_facts(const struct note *note) {
    struct note_field field;
    for (const uint8_t *cursor = note->fields; note_next_field(&cursor, note->end, &field);)
        if (field.type == NOTE_INT)
            add_cell(field.bytes, field.size);
}

static void find_cells(const struct incident *incident) {
    cell_count = 0;
    add_arguments(&incident->call);
    for (size_t i = 0; i < incident->inner.count; i++)
        add_arguments(&incident->inner.calls[i]);
    for (size_t i = 0; i < incident->objects.count; i++)
        for (size_t step = 0; step < incident->objects.objects[i].step_count; step++)
            add_arguments(&incident->objects.objects[i].steps[step]);
    for (size_t i = 0; i < incident->notes.count; i++)
        if (!matches("native module source", incident->notes.notes[i].kind))
            add_facts(&incident->notes.notes[i]);
}

enum { EXTREMES = 4 };

/* 0, -1, the least and the greatest. */
static void set_extreme(const struct cell *cell, uint64_t which) {
    uint64_t sign = 1ULL << (8 * cell->size - 1) % 64;
    memcpy(cell->at, &(uint64_t[EXTREMES]){0, UINT64_MAX, sign, sign - 1}[which % EXTREMES], cell->size);
}

static void judge_and_restore(const struct call *call) {
    struct arena mark = scratch;
    struct finding excuse = {0};
    struct finding_list list = judge_call(call);
    judge_routine(call, &excuse);
    finding_list_free(&list);
    finding_clear(&excuse);
    arena_rewind(&scratch, mark);
    for (size_t i = 0; i < cell_count; i++)
        memcpy(cells[i].at, &cells[i].original, cells[i].size);
    judged++;
}

static void try_extremes(const struct incident *incident) {
    find_cells(incident);
    for (size_t i = 0; i < cell_count * EXTREMES; i++) {
        set_extreme(&cells[i / EXTREMES], i);
        judge_and_restore(&incident->call);
    }
    /* Sums and products overflow when neighbours are large together. */
    for (size_t round = 0; round < cell_count * EXTREMES; round++) {
        for (size_t i = 0, first = round / EXTREMES; i < MOST_AT_ONCE; i++) {
            random_state = hash_word(random_state, 1);
            size_t distance = random_state % (i < MOST_AT_ONCE / 2 ? MOST_AT_ONCE : cell_count);
            set_extreme(&cells[(first + distance) % cell_count],
                        random_state >> 32 & 1 ? EXTREMES - 1 : random_state >> 40);
            if ((random_state >> 48) % 4 == 0)
                break;
        }
        judge_and_restore(&incident->call);
    }
}

static void try_sketch(const char *path) {
    static uint8_t sketch[LARGEST_SKETCH];
    FILE *in = fopen(path, "r");
    REQUIRE(in);
    int file = sketch_to_file(sketch, fread(sketch, 1, sizeof sketch, in));
    fclose(in);
    struct trace *trace = trace_open_or_warn(text("/proc/self/fd/%d", file));
    if (trace && trace->incident_count)
        try_extremes(trace->incidents[trace->incident_count - 1]);
    trace_release(trace);
    close(file);
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++)
        try_sketch(words[i]);
    print_line(stderr, "extremes: judged %s", counted((int64_t)judged, "call"));
    return 0;
}
