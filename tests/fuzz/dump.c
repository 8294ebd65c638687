/* Fuzzes the reading of the driver's core dumps, with their cubins and line tables. The input is the dump. */
#include "decoder/base/memory.h"
#include "decoder/read/gpu_dump.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t room[16 * KIB];
    struct note_writer notes = note_writer_for(room, sizeof room);
    struct arena mark = scratch;
    const char *problem = gpu_dump_describe((struct span){data, size}, &notes);
    REQUIRE(!problem == (notes.size != 0) && !notes.overflowed);
    arena_rewind(&scratch, mark);
    return 0;
}
