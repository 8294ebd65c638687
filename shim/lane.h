/* Lanes: the raw chunks that threads write their calls into. A full chunk is compressed into the frame ring. */
#pragma once

#include "common/format.h"
#include "common/varint.h"

struct lane {
    _Alignas(CACHE_PAIR) struct lane_header *header;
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

/* Has the place of the next record fetched while the real call runs. */
static inline void lane_foresee(const struct lane *lane) {
    __builtin_prefetch(lane->records + lane->records_used + 63, 1);
}

/* Writes a call, which a reader sees only once the result has been given to lane_publish(). */
ALWAYS_INLINE uint64_t lane_write(struct lane *lane, const struct record *record, uint64_t start, uint64_t duration) {
    uint32_t size = record->size;
    if (UNLIKELY(lane->records_used + size > lane->records_room || lane->times_used > lane->times_room))
        lane_seal(lane);
    uint8_t *into = lane->records + lane->records_used, *times = lane->times, *times_end = times + lane->times_used;
    uint32_t records_used = lane->records_used += size;
    uint64_t since_previous = start - lane->previous_start;
    lane->previous_start = start;
    if (UNLIKELY(start < lane->frame.first_ticks))
        lane->frame.first_ticks = start;
    lane->frame.last_ticks = max_u64(lane->frame.last_ticks, start);
    lane->frame.calls++;
    if (UNLIKELY(record->status))
        lane->frame.failures++;
    times_end = varint_put(times_end, zigzag(since_previous));
    if (record->flags & RECORD_TIMED)
        times_end = varint_put(times_end, duration);
    uint32_t times_used = lane->times_used = (uint32_t)(times_end - times);
    copy_record(into, record, size);
    return (uint64_t)times_used << 32 | records_used;
}

static inline void lane_publish(struct lane *lane, uint64_t used) {
    __atomic_store_n(&lane->header->used, used, __ATOMIC_RELEASE);
}
