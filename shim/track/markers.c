#include "shim/track/markers.h"

#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/stack/site_table.h"
#include "shim/trace/mapping.h"
#include "shim/track/graphs.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KERNELS_A_STRETCH = 251, REGISTER_PORTABLE_AND_MAPPED = 3, CLOSE_ON_EXEC = 1 /* MFD_CLOEXEC */ };

struct marked_stream {
    uint64_t key; /* 0 while it is free */
    uint32_t stretch;
    bool after_graph;
    /* By kernel. Two that share a place only make a stretch shorter. */
    struct {
        uint32_t stretch, site;
    } latest[KERNELS_A_STRETCH];
};

/* Under the markers lock. */
struct marker_state {
    uint32_t *page;
    struct marked_stream streams[MARKED_STREAMS];
};

HOT_DATA struct marker_state *marker_state;

void markers_start(void) {
    marker_state = NULL;
}

/* The driver pins no page of an ordinary file, such as the trace. The dump's reader opens this one through /proc. */
bool markers_enable(void) {
    size_t size = getauxval(AT_PAGESZ);
    int made = (int)syscall(SYS_memfd_create, "gpushim-markers", CLOSE_ON_EXEC);
    int file = fcntl(made, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(made);
    struct marker_state *state = file >= 0 && ftruncate(file, (off_t)size) == 0 ? map_private(sizeof *state) : NULL;
    if (!state || (state->page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED) {
        close(file);
        return false;
    }
    ((struct launch_log_head *)region_start(REGION_LAUNCHES))->marker_file = file;
    __atomic_store_n(&marker_state, state, __ATOMIC_RELEASE);
    return true;
}

void markers_describe(struct note_writer *notes) {
    if (markers_wanted())
        note_add_bytes(notes, FIELD_LAUNCH_LOG_MARKERS, marker_state->page,
                       MARKED_STREAMS * sizeof *marker_state->page);
}

static struct marked_stream *stream_of(const struct queue_entry *launch) {
    uint64_t key = hash_word(launch->stream, launch->context) + (launch->stream == PER_THREAD_STREAM ? launch->tid : 0);
    for (size_t probe = 0; probe < MARKED_STREAMS; probe++) {
        struct marked_stream *stream = &marker_state->streams[(key + probe) % MARKED_STREAMS];
        if (!stream->key)
            *stream = (struct marked_stream){.key = key, .stretch = 1};
        if (stream->key == key)
            return stream;
    }
    return NULL;
}

/* Moves the stream on by one launch. A graph is a stretch of its own. */
static bool begins_stretch(struct marked_stream *stream, const struct queue_entry *launch) {
    __typeof__(*stream->latest) *latest = &stream->latest[site_kernel_of(launch->site) % KERNELS_A_STRETCH];
    bool is_graph = launch->kind == QUEUE_GRAPH;
    bool begins =
        is_graph || stream->after_graph || (latest->stretch == stream->stretch && latest->site != launch->site);
    stream->stretch += begins;
    stream->after_graph = is_graph;
    latest->stretch = stream->stretch;
    latest->site = launch->site;
    return begins;
}

/* The page is registered at first, and again once the context that held it has gone. */
static bool queue_write(const struct direct_calls *calls, uint64_t stream, size_t index, uint32_t number) {
    uint64_t address = 0;
    if (calls->device_address(&address, marker_state->page, 0) != 0 &&
        (calls->register_host(marker_state->page, getauxval(AT_PAGESZ), REGISTER_PORTABLE_AND_MAPPED) != 0 ||
         calls->device_address(&address, marker_state->page, 0) != 0))
        return false;
    return calls->write_value(stream, address + index * sizeof number, number, 0) == 0;
}

/* While a capture is open a marker could become a node of the job's graph, so none is placed. */
bool markers_place(const struct library *driver, const struct queue_entry *launch) {
    const struct direct_calls *calls = &driver->direct_calls;
    if (!calls->register_host || !calls->device_address || !calls->write_value || graphs_are_being_captured() ||
        (launch->flags & QUEUE_NO_STREAM) || !lock_take(&process->markers_lock))
        return false;
    struct marked_stream *stream = stream_of(launch);
    bool wanted = stream && begins_stretch(stream, launch);
    lock_release(&process->markers_lock);
    if (!wanted)
        return false;
    struct job_state saved = job_state_save();
    bool placed = queue_write(calls, launch->stream, (size_t)(stream - marker_state->streams), launch->number);
    job_state_restore(saved);
    return placed;
}
