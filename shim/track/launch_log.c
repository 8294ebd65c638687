#include "shim/track/launch_log.h"

#include "shim/library/library.h"
#include "shim/os/lock.h"
#include "shim/stack/site_table.h"
#include "shim/trace/mapping.h"
#include "shim/trace/room.h"
#include "shim/track/arguments.h"
#include "shim/track/graphs.h"
#include "shim/track/launch_site.h"
#include "shim/track/markers.h"
#include "shim/track/stream_context.h"

HOT_DATA static struct launch_log_head *head;
HOT_DATA static uint64_t capacity, turn_start; /* the latter is a multiple of the former */
HOT_DATA static uint32_t first_tid, latest_tid;
static uint64_t latest_wait;
static struct lock tally_lock;

void launch_log_start(void) {
    head = (struct launch_log_head *)region_start(REGION_LAUNCHES);
    capacity = launch_log_capacity(layout.regions[REGION_LAUNCHES].size);
    room_insist(head, sizeof *head);
    head->next = 1;
    turn_start = 0;
    tally_lock = (struct lock){0};
    first_tid = latest_tid = latest_wait = 0;
}

uint64_t launch_log_position(void) {
    return __atomic_load_n(&head->next, __ATOMIC_RELAXED);
}

struct launch_rhythm launch_log_rhythm(void) {
    return (struct launch_rhythm){__atomic_load_n(&head->passes, __ATOMIC_RELAXED),
                                  __atomic_load_n(&head->waits, __ATOMIC_RELAXED)};
}

COLD static void note_other_launcher(uint32_t tid) {
    uint32_t first = 0;
    __atomic_store_n(&latest_tid, tid, __ATOMIC_RELAXED);
    if (!__atomic_compare_exchange_n(&first_tid, &first, tid, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) &&
        first == tid)
        __atomic_fetch_add(&head->passes, 1, __ATOMIC_RELAXED);
}

/* Loading weights waits after each copy, with next to nothing launched. */
static void note_wait(uint64_t number) {
    enum { SMALLEST_STEP = 4 };
    if (number - __atomic_exchange_n(&latest_wait, number, __ATOMIC_RELAXED) > SMALLEST_STEP)
        __atomic_fetch_add(&head->waits, 1, __ATOMIC_RELAXED);
}

/* ---- Functions ---- */

static uint8_t place_named(const struct api_function *function, const char *name) {
    unsigned index = api_param_index(function, name);
    return index == API_NONE ? 0 : (uint8_t)function->params[index].offset;
}

static enum queue_kind kind_of(const struct api_function *function) {
    static const uint8_t kinds[] = {
        [EFFECT_LAUNCH_KERNEL] = QUEUE_KERNEL,        [EFFECT_LAUNCH_GRAPH] = QUEUE_GRAPH,
        [EFFECT_TRANSFER] = QUEUE_TRANSFER,           [EFFECT_DESTROY_STREAM] = QUEUE_STREAM_ENDED,
        [EFFECT_RECORD_EVENT] = QUEUE_RECORD_EVENT,   [EFFECT_RECORD_CONTEXT_EVENT] = QUEUE_EVENT_RESET,
        [EFFECT_AWAIT_EVENT] = QUEUE_AWAIT_EVENT,     [EFFECT_DESTROY_EVENT] = QUEUE_EVENT_RESET,
        [EFFECT_WAIT_FOR_STREAM] = QUEUE_STREAM_WAIT, [EFFECT_WAIT_FOR_CONTEXT] = QUEUE_CONTEXT_WAIT,
        [EFFECT_WAIT_FOR_EVENT] = QUEUE_EVENT_WAIT,
    };
    return function->effect < COUNT_OF(kinds) ? kinds[function->effect] : QUEUE_NONE;
}

struct slot_queue launch_log_role(const struct api_function *function) {
    struct slot_queue role = {.kind = kind_of(function),
                              .default_stream = function->flags & API_PER_THREAD ? PER_THREAD_STREAM : LEGACY_STREAM,
                              .has_config = place_named(function, "config") != 0,
                              .stream_place = place_named(function, "hStream"),
                              .shape_place = place_named(function, "gridDimX")};
    static const char *const subjects[] = {"f", "hGraphExec", "hEvent", "ctx"};
    for (size_t i = 0; i < COUNT_OF(subjects) && !role.subject_place; i++)
        role.subject_place = place_named(function, subjects[i]);
    return role;
}

/* ---- Entries ---- */

/* A thread that is stalled for a whole turn of the ring may write over a newer entry. The reader sees that by its
 * number. */
#define UNGUARDED __attribute__((no_sanitize("thread")))

ALWAYS_INLINE struct queue_entry *entry_numbered(uint64_t number) {
    uint64_t place = number - __atomic_load_n(&turn_start, __ATOMIC_RELAXED);
    if (UNLIKELY(place >= capacity)) { /* a division is too slow for every launch */
        place = number % capacity;
        __atomic_store_n(&turn_start, number - place, __ATOMIC_RELAXED);
    }
    return (struct queue_entry *)(head + 1) + place;
}

enum { TALLY_BATCH = 512 };

/* Counting a batch at once costs each launch far less than reaching for its own site would. The latest batch is left
 * for the next time, since its calls may still fail. */
UNGUARDED OUT_OF_LINE static void tally_launches(uint64_t latest) {
    if (!lock_try(&tally_lock))
        return;
    const struct queue_entry *ring = (const struct queue_entry *)(head + 1);
    uint64_t number = max_u64(head->tallied, 1), end = latest - TALLY_BATCH;
    for (uint64_t place = number % capacity; number < end; number++, place = place + 1 < capacity ? place + 1 : 0) {
        const struct queue_entry *entry = &ring[place];
        if (entry->number != (uint32_t)number || entry->kind == QUEUE_NONE)
            head->tally_is_short = true;
        else if (entry->kind == QUEUE_KERNEL && !(entry->flags & QUEUE_REFUSED))
            head->tally_sum += site_count_launch(entry->site);
    }
    head->tallied = number;
    lock_release(&tally_lock);
}

/* The start of CUlaunchConfig. The plain launches take the same six numbers in a row. */
struct ON_DISK launch_config {
    uint32_t grid[3], block[3], shared_bytes, padding;
    uint64_t stream;
};

UNGUARDED ALWAYS_INLINE void read_stream_and_shape(struct queue_entry *entry, const struct slot *slot,
                                                   const struct record *record) {
    const struct slot_queue *role = &slot->queue;
    const struct launch_config *shape =
        role->shape_place ? (const void *)((const uint8_t *)record + role->shape_place) : NULL;
    uint64_t stream = role->stream_place ? record_raw_word(record, role->stream_place) : 0;
    if (role->has_config) {
        const struct blob *config = record_blob(record, slot->function, 0);
        if (UNLIKELY(!config || config->size < sizeof *shape)) {
            entry->flags |= QUEUE_NO_STREAM;
            return;
        }
        shape = (const void *)blob_bytes(config);
        stream = shape->stream;
        entry->flags &= ~QUEUE_NO_STREAM;
    }
    entry->stream = stream ?: role->default_stream;
    if (shape) {
        entry->grid = (struct launch_grid){shape->grid[0], (uint16_t)shape->grid[1], (uint16_t)shape->grid[2]};
        entry->threads = (uint16_t)(shape->block[0] * shape->block[1] * shape->block[2]);
    }
}

/* Readers ignore the entry until it has a kind. */
UNGUARDED ALWAYS_INLINE struct queue_entry *blank_entry(uint64_t number) {
    struct queue_entry *entry = entry_numbered(number);
    if (UNLIKELY(number <= capacity))
        room_insist(entry, sizeof *entry);
    entry->kind = QUEUE_NONE;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    *entry = (struct queue_entry){.number = (uint32_t)number};
    prefetch_to_write(entry + 2);
    prefetch_to_write(entry + 3);
    return entry;
}

UNGUARDED OUT_OF_LINE static void describe_other(struct queue_entry *entry, uint8_t kind, uint64_t subject,
                                                 uint64_t number) {
    bool is_partial = false;
    if (kind == QUEUE_GRAPH)
        entry->last_member = graph_last_member(subject, &is_partial);
    else if (kind != QUEUE_CONTEXT_WAIT)
        entry->event = subject;
    else if (subject)
        entry->context = context_tag(subject);
    entry->flags |= is_partial ? QUEUE_PARTIAL : 0;
    if (queue_kind_is_wait(kind))
        note_wait(number);
}

/* Markers need the launch's kind, which the entry itself gets only once it is whole. */
UNGUARDED COLD static void place_marker(struct queue_entry *entry, const struct slot *slot) {
    struct queue_entry launch = *entry;
    launch.kind = slot->queue.kind;
    if (markers_place(slot->library, &launch))
        entry->flags |= QUEUE_MARKED;
}

/* The entry is written in place: one that is put together on the stack would stall the processor when it is copied. */
UNGUARDED HOT uint64_t launch_log_begin(struct thread *thread, const struct slot *slot, struct record *record) {
    const struct slot_queue *role = &slot->queue;
    uint64_t subject = role->subject_place ? record_raw_word(record, role->subject_place) : 0;
    uint32_t context = current_context_tag(slot->library), site = 0;
    bool launches = slot->function_flags & API_LAUNCH, is_new = false;
    if (LIKELY(launches)) {
        site = LIKELY(role->kind == QUEUE_KERNEL) ? launch_site(thread, subject, &is_new) : launching_stack(thread);
        if (UNLIKELY(thread->tid != __atomic_load_n(&latest_tid, __ATOMIC_RELAXED)))
            note_other_launcher(thread->tid);
    }
    uint64_t number = __atomic_fetch_add(&head->next, 1, __ATOMIC_RELAXED);
    struct queue_entry *entry = blank_entry(number);
    entry->site = site;
    entry->tid = thread->tid;
    entry->flags = is_new ? QUEUE_FIRST : 0;
    read_stream_and_shape(entry, slot, record);
    entry->context = stream_context_tag(entry->stream, context);
    if (LIKELY(launches))
        arguments_add_site(record, site);
    if (UNLIKELY(role->kind != QUEUE_KERNEL))
        describe_other(entry, role->kind, subject, number);
    if (UNLIKELY(markers_wanted()) && launches)
        place_marker(entry, slot);
    __atomic_store_n(&entry->kind, role->kind, __ATOMIC_RELEASE);
    if (UNLIKELY(number % TALLY_BATCH == 0))
        tally_launches(number);
    return number;
}

/* Returns whether this is news. */
static bool mark_dead(void) {
    if (__atomic_exchange_n(&head->is_dead, true, __ATOMIC_RELAXED))
        return false;
    __atomic_fetch_add(&head->deaths, 1, __ATOMIC_RELAXED);
    return true;
}

/* A job that retries for ever on a dead context, or captures many graphs, must not push real launches out. */
static void withdraw(struct queue_entry *entry, uint64_t number) {
    entry->flags |= QUEUE_REFUSED;
    if (!(entry->flags & QUEUE_MARKED))
        __atomic_compare_exchange_n(&head->next, &(uint64_t){number + 1}, number, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED);
}

UNGUARDED HOT void launch_log_end(uint64_t number, struct thread *thread, const struct slot *slot,
                                  const struct record *record) {
    struct queue_entry *entry = entry_numbered(number);
    if (UNLIKELY(entry->number != (uint32_t)number || entry->tid != thread->tid))
        return;
    if (UNLIKELY(entry->flags & QUEUE_NO_STREAM)) {
        read_stream_and_shape(entry, slot, record);
        entry->context = stream_context_tag(entry->stream, entry->context);
    }
    entry->ended = (uint32_t)launch_log_position();
    entry->flags |= QUEUE_RETURNED;
    if (UNLIKELY(record->status)) {
        if (status_in(api_libraries[API_CUDA].sticky, record->status) && mark_dead())
            entry->flags |= QUEUE_DEATH | QUEUE_REFUSED;
        else
            withdraw(entry, number);
    } else if (UNLIKELY(graphs_are_being_captured()) && entry->kind != QUEUE_STREAM_ENDED &&
               graphs_capture(slot->library, entry)) {
        withdraw(entry, number);
    } else if (UNLIKELY(__atomic_load_n(&head->is_dead, __ATOMIC_RELAXED)) && (slot->function_flags & API_LAUNCH)) {
        __atomic_store_n(&head->is_dead, false, __ATOMIC_RELAXED);
    }
}

void launch_log_note_death(struct note_writer *notes, uint32_t context) {
    mark_dead();
    note_begin(notes, NOTE_LAUNCH_LOG);
    note_add_int(notes, FIELD_LAUNCH_LOG_NEXT, (int64_t)launch_log_position());
    note_add_int(notes, FIELD_LAUNCH_LOG_DEATHS, __atomic_load_n(&head->deaths, __ATOMIC_RELAXED));
    note_add_int(notes, FIELD_LAUNCH_LOG_CONTEXT, context);
    markers_describe(notes);
}
