/* Lanes: the raw chunks that threads write their calls into. A full chunk is compressed into the frame ring. */
#pragma once

#include "common/base/varint.h"
#include "common/format/format.h"

/* Writing a call touches only the first cache line. */
struct lane {
    _Alignas(CACHE_PAIR) uint8_t *records; /* its times follow them */
    struct lane_header *header;
    uint32_t records_used, times_used;
    uint32_t records_room, times_room; /* what has been claimed of the disk so far */
    uint64_t previous_start, first_start, last_start;
    uint32_t calls, chunk_size;
    uint64_t serial, base_ticks;
    uint32_t failures, index;
    bool shared, taken;
};

static inline uint8_t *lane_times(const struct lane *lane) {
    return lane->records + lane->chunk_size;
}

bool lanes_start(void);

/* Both need the threads lock. When every lane is taken, threads get the shared one and write under its lock. */
struct lane *lane_borrow(void);
void lane_return(struct lane *lane);

/* Lets the chunk grow, or else seals it. */
void lane_make_room(struct lane *lane, size_t record_size);

/* Faster than memcpy() for the sizes of records, which are never below 16 bytes. The first `usual` bytes take no
 * branch, if that is a constant. */
ALWAYS_INLINE void copy_usual_record(void *into, const struct record *record, size_t size, size_t usual) {
    enum { STEP = sizeof *record };
    size_t last = size - STEP, done = 0;
#pragma GCC unroll 16
    for (; done + STEP < usual; done += STEP)
        memcpy((uint8_t *)into + min_u64(done, last), (const uint8_t *)record + min_u64(done, last), STEP);
    for (; usual ? UNLIKELY(done < last) : done < last; done += STEP)
        memcpy((uint8_t *)into + done, (const uint8_t *)record + done, STEP);
    memcpy((uint8_t *)into + last, (const uint8_t *)record + last, STEP);
}

static inline void copy_record(void *into, const struct record *record, size_t size) {
    copy_usual_record(into, record, size, 0);
}

/* Has the place of the next record fetched while the real call runs. */
static inline void lane_prefetch(const struct lane *lane) {
    prefetch_to_write(lane->records + lane->records_used + 64);
    prefetch_to_write(lane->records + lane->records_used + 128);
    prefetch_to_write(lane_times(lane) + lane->times_used + 64);
}

/* varint_put() with no branch between one byte and two, which no processor could predict. It may spoil one more. */
ALWAYS_INLINE uint8_t *put_time(uint8_t *at, uint64_t ticks) {
    if (UNLIKELY(ticks >= 1 << 14))
        return varint_put(at, ticks);
    unsigned is_long = ticks >= 0x80;
    memcpy(at, &(uint16_t){(uint16_t)(ticks + (ticks & ~0x7fU) + (is_long << 7))}, sizeof(uint16_t));
    return at + 1 + is_long;
}

/* Writes a call, which a reader sees only once the result has been given to lane_publish(). */
ALWAYS_INLINE uint64_t lane_write(struct lane *lane, const struct record *record, uint64_t start, uint64_t duration,
                                  bool timed) {
    enum { USUAL_SIZE = 80 };
    uint32_t size = record->size;
    if (UNLIKELY(lane->records_used + size > lane->records_room || lane->times_used > lane->times_room))
        lane_make_room(lane, size);
    uint8_t *into = lane->records + lane->records_used, *times = lane_times(lane);
    uint8_t *times_end = times + lane->times_used;
    uint32_t records_used = lane->records_used += size;
    uint64_t since_previous = start - lane->previous_start;
    lane->previous_start = start;
    lane->first_start = min_u64(lane->first_start, start);
    lane->last_start = max_u64(lane->last_start, start);
    lane->calls++;
    times_end = put_time(times_end, zigzag(since_previous));
    if (timed)
        times_end = put_time(times_end, duration);
    uint32_t times_used = lane->times_used = (uint32_t)(times_end - times);
    copy_usual_record(into, record, size, USUAL_SIZE);
    return (uint64_t)times_used << 32 | records_used;
}

static inline void lane_publish(struct lane *lane, uint64_t used) {
    __atomic_store_n(&lane->header->used, used, __ATOMIC_RELEASE);
}
