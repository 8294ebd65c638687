#include "shim/trace/lane.h"

#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/trace/compress.h"
#include "shim/trace/mapping.h"
#include "shim/trace/ring.h"
#include "shim/trace/room.h"

static struct lane lanes[TRACE_MAX_LANES];

bool lanes_start(void) {
    for (uint32_t i = 0; i < layout.lane_count; i++) {
        uint8_t *header = region_start(REGION_LANES) + i * lane_size(layout.chunk_size, api->count);
        lanes[i] = (struct lane){.records = header + lane_records_offset(api->count),
                                 .header = (struct lane_header *)header,
                                 .chunk_size = layout.chunk_size,
                                 .first_start = UINT64_MAX,
                                 .index = i,
                                 .shared = i == 0};
    }
    return layout.lane_count > 0;
}

struct lane *lane_borrow(void) {
    struct lane *lane = lanes + 1;
    while (lane < lanes + layout.lane_count && lane->taken)
        lane++;
    lane = lane < lanes + layout.lane_count ? lane : lanes;
    lane->taken = true;
    room_insist(lane->header, lane_records_offset(api->count));
    return lane;
}

/* The chunk stays as it is: every record names its thread, so the next borrower just carries on. */
void lane_return(struct lane *lane) {
    lane->taken = false;
}

static bool publish_frame(const struct lane *lane, struct compressor *compressor) {
    struct frame frame = {.lane = lane->index,
                          .calls = lane->calls,
                          .failures = lane->failures,
                          .serial = lane->serial,
                          .base_ticks = lane->base_ticks,
                          .first_ticks = lane->first_start,
                          .last_ticks = lane->last_start};
    uint8_t *entry = compressor_buffer(compressor), *packed = entry + sizeof frame;
    size_t room = COMPRESSOR_BUFFER_SIZE - sizeof frame;
    size_t records = compress_records(compressor, packed, room, lane->records, lane->records_used, lane->calls);
    size_t times =
        compress_bytes(compressor, packed + records, room - records, lane_times(lane), lane->times_used, EFFORT_SKIM);
    frame.packed_records = (uint32_t)records;
    memcpy(entry, &frame, sizeof frame);
    if (!records || !times || !lock_take(&process->frames_lock))
        return false;
    bool stored = ring_append(RING_FRAMES, NULL, entry, sizeof frame + records + times, NULL);
    lock_release(&process->frames_lock);
    return stored;
}

/* The frame is published before the chunk is emptied. A reader that finds both knows them by the same serial. */
static void seal(struct lane *lane) {
    struct job_state saved = job_state_save();
    struct compressor *compressor = compressor_borrow(lane->index);
    if (!compressor || !publish_frame(lane, compressor))
        count_loss(LOSS_DROPPED_CALLS, lane->calls);
    if (compressor)
        compressor_return(compressor);
    lane->records_used = lane->times_used = lane->calls = lane->failures = 0;
    lane->first_start = UINT64_MAX;
    lane->last_start = 0;
    lane->base_ticks = lane->previous_start;
    lane_publish(lane, 0);
    __atomic_store_n(&lane->header->base_ticks, lane->base_ticks, __ATOMIC_RELEASE);
    __atomic_store_n(&lane->header->serial, ++lane->serial, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_SEQ_CST); /* a live reader must see the new serial before any new record */
    job_state_restore(saved);
}

static void set_room(struct lane *lane, size_t room) {
    lane->records_room = (uint32_t)room;
    lane->times_room = (uint32_t)lane_times_size(room) - 2 * VARINT_MAX;
}

void lane_make_room(struct lane *lane, size_t record_size) {
    size_t least = round_up(record_size, 8 * KIB),
           room = min_u64(2 * (size_t)lane->records_room + least, lane->chunk_size);
    bool helps = room > lane->records_room && room >= lane->records_used + record_size;
    if (helps && room_claim(lane->records, room, FOR_HISTORY) &&
        room_claim(lane_times(lane), lane_times_size(room), FOR_HISTORY)) {
        set_room(lane, room);
        return;
    }
    if (lane->calls)
        seal(lane);
    if (least > lane->records_room) {
        room_insist(lane->records, least);
        room_insist(lane_times(lane), lane_times_size(least));
        set_room(lane, least);
    }
}
