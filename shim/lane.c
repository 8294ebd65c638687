#include "shim/lane.h"

#include "shim/compress.h"
#include "shim/process.h"
#include "shim/ring.h"
#include "shim/system.h"
#include "shim/trace_file.h"

static struct lane lanes[TRACE_MAX_LANES];

bool lanes_start(void) {
    for (uint32_t i = 0; i < layout.lane_count; i++) {
        struct lane_header *header = (void *)(region_start(REGION_LANES) + i * lane_size(layout.chunk_size));
        uint8_t *records = (uint8_t *)(header + 1);
        lanes[i] = (struct lane){.header = header,
                                 .records = records,
                                 .times = records + layout.chunk_size,
                                 .records_room = layout.chunk_size,
                                 .times_room = (uint32_t)lane_times_size(layout.chunk_size) - 2 * VARINT_MAX,
                                 .frame = {.lane = i, .first_ticks = UINT64_MAX},
                                 .shared = i == 0};
    }
    return layout.lane_count > 0;
}

struct lane *lane_borrow(void) {
    for (struct lane *lane = lanes + 1; lane < lanes + layout.lane_count; lane++) {
        if (!lane->taken) {
            lane->taken = true;
            return lane;
        }
    }
    return &lanes[0];
}

/* The chunk stays as it is: every record names its thread, so the next borrower just carries on. */
void lane_return(struct lane *lane) {
    lane->taken = false;
}

static bool publish_frame(struct lane *lane, struct compressor *compressor) {
    uint8_t *frame = compressor_buffer(compressor), *packed = frame + sizeof lane->frame;
    size_t room = COMPRESSOR_BUFFER_SIZE - sizeof lane->frame;
    size_t records = compress_records(compressor, packed, room, lane->records, lane->records_used, lane->frame.calls);
    size_t times =
        compress_bytes(compressor, packed + records, room - records, lane->times, lane->times_used, EFFORT_SKIM);
    lane->frame.packed_records = (uint32_t)records;
    memcpy(frame, &lane->frame, sizeof lane->frame);
    if (!records || !times || !lock_take(&process->frames_lock))
        return false;
    bool stored = ring_append(RING_FRAMES, NULL, frame, sizeof lane->frame + records + times, NULL);
    lock_release(&process->frames_lock);
    return stored;
}

/* The frame is published before the chunk is emptied. A reader that finds both knows them by the same serial. */
void lane_seal(struct lane *lane) {
    struct discretion saved = discretion_begin();
    struct compressor *compressor = compressor_borrow(lane->frame.lane);
    if (!compressor || !publish_frame(lane, compressor))
        count_loss(LOSS_DROPPED_CALLS, lane->frame.calls);
    if (compressor)
        compressor_return(compressor);
    lane->records_used = lane->times_used = 0;
    lane->frame = (struct frame){.lane = lane->frame.lane,
                                 .serial = lane->frame.serial + 1,
                                 .base_ticks = lane->previous_start,
                                 .first_ticks = UINT64_MAX};
    lane_publish(lane, 0);
    __atomic_store_n(&lane->header->base_ticks, lane->frame.base_ticks, __ATOMIC_RELEASE);
    __atomic_store_n(&lane->header->serial, lane->frame.serial, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_SEQ_CST); /* a live reader must see the new serial before any new record */
    discretion_end(saved);
}
