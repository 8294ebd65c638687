// Folding a chunk loses nothing, and unfolding survives any bytes.
#include "common/format/fold.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static uint8_t records[TRACE_MAX_CHUNK], folded[FOLD_MAX_SIZE], unfolded[TRACE_MAX_CHUNK];
static struct fold_space space;

struct chunk {
    size_t size, count;
};

// A byte takes one of `subtype` values, so a small subtype makes repeats and near repeats.
static struct chunk fill(unsigned seed, size_t smallest, size_t largest, unsigned subtype) {
    struct chunk chunk = {0};
    for (size_t size; (size = smallest + rand_r(&seed) % (largest - smallest + 1)) <= sizeof records - chunk.size;) {
        uint8_t *record = memset(records + chunk.size, 0, size);
        for (size_t i = subtype < 256 ? sizeof(struct record) : 0; i < size; i += subtype < 256 ? 5 : 1)
            record[i] = rand_r(&seed) % subtype;
        ((struct record *)record)->size = size;
        chunk.size += size;
        chunk.count++;
    }
    return chunk;
}

static size_t round_trip(struct chunk chunk) {
    size_t size = fold_records(folded, records, chunk.size, chunk.count, &space);
    assert_in_range(size, 1, FOLD_MAX_SIZE);
    assert_int_equal(unfold_records(unfolded, folded, size, chunk.count, &space), chunk.size);
    assert_memory_equal(unfolded, records, chunk.size);
    return size;
}

static void every_mix_of_sizes_comes_back_whole(void **state) {
    (void)state;
    static const size_t ranges[][2] = {{16, 16}, {16, 33}, {24, 24}, {40, 70}, {16, 4000}, {32768, 32768}};
    static const unsigned varieties[] = {1, 2, 7, 255, 256};
    for (unsigned seed = 0; seed < 3; seed++)
        for (size_t range = 0; range < COUNT_OF(ranges); range++)
            for (size_t subtype = 0; subtype < COUNT_OF(varieties); subtype++)
                round_trip(fill(seed, ranges[range][0], ranges[range][1], varieties[subtype]));
}

static void a_repeated_record_takes_one_byte(void **state) {
    (void)state;
    struct chunk chunk = fill(1, 48, 48, 1);
    assert_in_range(round_trip(chunk), chunk.count, chunk.count + 64);
}

static void a_wrong_count_is_refused(void **state) {
    (void)state;
    struct chunk chunk = fill(1, 16, 60, 7);
    assert_int_equal(fold_records(folded, records, chunk.size, chunk.count + 1, &space), 0);
    assert_int_equal(fold_records(folded, records, chunk.size, chunk.count - 1, &space), 0);
}

static void damage_gives_nothing_or_records_that_fit(void **state) {
    (void)state;
    struct chunk chunk = fill(2, 16, 60, 3);
    size_t size = round_trip(chunk), refused = 0;
    unsigned seed = 3;
    for (int attempt = 0; attempt < 300; attempt++) {
        uint8_t *byte = &folded[rand_r(&seed) % size], before = *byte;
        *byte = rand_r(&seed);
        size_t result = unfold_records(unfolded, folded, size, chunk.count, &space);
        assert_in_range(result, 0, TRACE_MAX_CHUNK);
        refused += result == 0;
        *byte = before;
    }
    assert_true(refused > 0);
    assert_int_equal(unfold_records(unfolded, folded, size - 1, chunk.count, &space), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mix_of_sizes_comes_back_whole),
        cmocka_unit_test(a_repeated_record_takes_one_byte),
        cmocka_unit_test(a_wrong_count_is_refused),
        cmocka_unit_test(damage_gives_nothing_or_records_that_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
