/* Lanes: the raw chunks that threads write their calls into. A full chunk is compressed into the frame ring. */
#pragma once

#include "common/format.h"
#include "common/varint.h"

struct lane {
    _Alignas(64) struct lane_header *header;
    uint8_t *records, *times;
    uint32_t records_used, times_used, records_room, times_room;
    uint64_t previous_start;
    struct frame frame; /* describes the chunk so far */
    bool shared, taken;
};

bool lanes_start(void);

/* Both need the threads lock. When every lane is taken, threads get the shared one and write under its lock. */
struct lane *lane_borrow(void);
void lane_return(struct lane *lane);

void lane_seal(struct lane *lane);

/* Faster than memcpy() for the sizes of records, which are never below 16 bytes. */
static inline void copy_record(void *into, const struct record *record, size_t size) {
    enum { STEP = sizeof *record };
    for (size_t done = 0; done + STEP < size; done += STEP)
        memcpy((uint8_t *)into + done, (const uint8_t *)record + done, STEP);
    memcpy((uint8_t *)into + size - STEP, (const uint8_t *)record + size - STEP, STEP);
}

/* Writes a call, which a reader sees only after lane_publish(). */
static inline void lane_write(struct lane *lane, const struct record *record, uint64_t start, uint64_t duration) {
    size_t size = record->size;
    if (UNLIKELY(lane->records_used + size > lane->records_room || lane->times_used > lane->times_room))
        lane_seal(lane);
    copy_record(lane->records + lane->records_used, record, size);
    uint8_t *times_end = varint_put(lane->times + lane->times_used, zigzag(start - lane->previous_start));
    if (record->flags & RECORD_TIMED)
        times_end = varint_put(times_end, duration);
    lane->records_used += size;
    lane->times_used = (uint32_t)(times_end - lane->times);
    lane->previous_start = start;
    lane->frame.first_ticks = min_u64(lane->frame.first_ticks, start);
    lane->frame.last_ticks = max_u64(lane->frame.last_ticks, start);
    lane->frame.calls++;
    lane->frame.failures += record->status != 0;
}

static inline void lane_publish(struct lane *lane) {
    __atomic_store_n(&lane->header->used, (uint64_t)lane->times_used << 32 | lane->records_used, __ATOMIC_RELEASE);
}
