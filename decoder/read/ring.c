/* Finds a ring's entries by their magic number and checksum, so damage to one costs only that one. */
#include "decoder/base/memory.h"
#include "decoder/read/file.h"

#include <unistd.h>

enum { WINDOW = 64 * 1024 };

struct scan {
    const struct trace_file *file;
    enum ring_id ring;
    uint64_t end;
    uint64_t window_start, window_end;
    uint8_t *window;
};

static bool read_entry_head(const struct trace_file *file, enum ring_id ring, uint64_t offset, struct entry *head) {
    size_t largest = ring == RING_FRAMES ? LARGEST_ENTRY : ring_unchecked_size(ring) + TRACE_MAX_NOTES;
    return trace_file_read(file, ring, offset, head, sizeof *head) && head->magic == ENTRY_MAGIC &&
           head->size >= ring_unchecked_size(ring) && head->size <= largest;
}

static bool read_payload(const struct trace_file *file, enum ring_id ring, uint64_t offset, const struct entry *head,
                         uint8_t *buffer, struct ring_entry *entry) {
    size_t unchecked = ring_unchecked_size(ring);
    *entry = (struct ring_entry){head->sequence, offset, head->size, buffer};
    return trace_file_read(file, ring, offset + sizeof *head, buffer, head->size) &&
           head->checksum == entry_checksum(head->sequence, buffer + unchecked, head->size - unchecked);
}

bool trace_file_entry(const struct trace_file *file, enum ring_id ring, uint64_t offset, uint8_t *buffer,
                      struct ring_entry *entry) {
    struct entry head;
    return read_entry_head(file, ring, offset, &head) && read_payload(file, ring, offset, &head, buffer, entry);
}

/* Steps over a hole without reading it: a small sparse file can claim to be huge. */
static uint64_t past_hole(const struct scan *scan, uint64_t offset) {
    uint64_t base = scan->file->header.regions[scan->ring].offset;
    off_t data = lseek(scan->file->descriptor, (off_t)(base + offset), SEEK_DATA);
    if (data < 0)
        return lseek(scan->file->descriptor, 0, SEEK_HOLE) < 0 ? offset : scan->end;
    return max_u64(offset, round_down((uint64_t)data - base, 8));
}

static uint64_t next_magic(struct scan *scan, uint64_t offset) {
    for (; offset < scan->end; offset += 8) {
        if (offset < scan->window_start || offset >= scan->window_end) {
            scan->window_start = offset = past_hole(scan, offset);
            scan->window_end = offset + WINDOW;
            trace_file_read(scan->file, scan->ring, offset, scan->window, WINDOW);
        }
        if (load_unsigned(scan->window + (offset - scan->window_start), 4) == ENTRY_MAGIC)
            break;
    }
    return offset;
}

static struct trace_header current_header(const struct trace_file *file) {
    struct trace_header now;
    return trace_file_read_header(file, &now) ? now : file->header;
}

bool trace_file_overwrote(const struct trace_file *file, enum ring_id ring, uint64_t sequence) {
    return sequence < current_header(file).rings[ring].oldest;
}

/* No checksum covers a ring's state, but the shim counts a loss before it drops each entry. */
static bool is_credible(const struct trace_file *file, enum ring_id ring, struct ring_state state) {
    struct trace_header now = current_header(file);
    uint64_t most_dropped = ring == RING_FRAMES   ? now.losses[LOSS_OVERWRITTEN_CALLS]
                            : ring == RING_RECENT ? now.losses[LOSS_OVERWRITTEN_INCIDENTS]
                                                  : 0;
    return !file->header_rebuilt && state.oldest <= min_u64(state.next, most_dropped) &&
           state.next - state.oldest <= file->header.regions[ring].size / sizeof(struct entry);
}

/* A running job's ring has moved on since the scan began, and the scan stays with what was there then. In a ring that
 * stands still, an entry beyond the count was written just before a kill, or the count is damaged. */
static bool is_uncounted(const struct trace_file *file, enum ring_id ring, struct ring_state state, uint64_t sequence) {
    return sequence >= state.next && current_header(file).rings[ring].next == state.next;
}

uint64_t trace_file_scan(const struct trace_file *file, enum ring_id ring,
                         void (*visit)(const struct ring_entry *entry, void *context), void *context) {
    const struct region *region = &file->header.regions[ring];
    struct scan scan = {file, ring, min_u64(region->size, file->size - min_u64(file->size, region->offset)),
                        0,    0,    allocate(WINDOW)};
    struct ring_state state = current_header(file).rings[ring];
    bool credible = is_credible(file, ring, state); /* if not, whatever is intact counts */
    uint64_t expected = credible ? state.next - state.oldest : UINT64_MAX, found = 0, wasted = 0, offset = 0;
    uint8_t *buffer = allocate(LARGEST_ENTRY);
    while (offset < scan.end && wasted <= 4 * MIB + 2 * offset) {
        struct entry head;
        struct ring_entry entry;
        bool plausible = read_entry_head(file, ring, offset, &head);
        if (plausible && read_payload(file, ring, offset, &head, buffer, &entry)) {
            bool counted = !credible || (head.sequence >= state.oldest && head.sequence < state.next);
            if (counted || is_uncounted(file, ring, state, head.sequence))
                visit(&entry, context);
            found += counted;
            offset += round_up(sizeof head + head.size, 8);
        } else if (found < expected) {
            wasted += plausible ? head.size : 0; /* bounds the work that planted headers can cause */
            offset = next_magic(&scan, offset + 8);
        } else {
            break;
        }
    }
    free(buffer);
    free(scan.window);
    uint64_t missing = expected - min_u64(expected, found);
    uint64_t overwritten_meanwhile = current_header(file).rings[ring].oldest - state.oldest;
    if (!credible) /* how many there should be is not known; a rebuilt header is reported by itself */
        return !file->header_rebuilt;
    return missing - min_u64(missing, overwritten_meanwhile);
}
