#include "shim/track/graphs.h"

#include "common/format/record.h"
#include "shim/os/process.h"
#include "shim/os/system.h"
#include "shim/stack/site_table.h"
#include "shim/track/launch_site.h"

enum { GRAPH_BUCKETS = 2048, GRAPHS_A_BUCKET = 8, CAPTURE_INVALIDATED = 901 };

struct graph {
    uint64_t handle;
    uint32_t last_member;
    bool is_whole;
};

HOT_DATA uint32_t open_captures;
/* Under the graphs lock. A full bucket forgets a graph, which then counts as partial. */
static struct graph (*graphs)[GRAPHS_A_BUCKET];
/* Nodes are not followed, so a change to one casts doubt on every graph. */
static bool nodes_were_changed;

bool graphs_start(void) {
    open_captures = 0;
    nodes_were_changed = false;
    return (graphs = map_private(GRAPH_BUCKETS * sizeof *graphs)) != NULL;
}

/* ---- The table, all under the graphs lock ---- */

static struct graph *place_for(uint64_t handle) {
    uint64_t hash = hash_word(0, handle);
    struct graph *bucket = graphs[hash % GRAPH_BUCKETS], *vacant = &bucket[hash / GRAPH_BUCKETS % GRAPHS_A_BUCKET];
    for (struct graph *graph = bucket; graph < bucket + GRAPHS_A_BUCKET; graph++) {
        if (graph->handle == handle)
            return graph;
        vacant = graph->handle ? vacant : graph;
    }
    return vacant;
}

static struct graph graph_of(uint64_t handle) {
    struct graph graph = *place_for(handle);
    return graph.handle == handle ? graph : (struct graph){.handle = handle};
}

static void keep(uint64_t handle, struct graph graph) {
    graph.handle = handle;
    *place_for(handle) = graph;
}

static void forget(uint64_t handle) {
    if (place_for(handle)->handle == handle)
        *place_for(handle) = (struct graph){0};
}

/* `member` is a launch, or a child's last member. A server captures hundreds of graphs: they leave room for stacks. */
static void add_member(uint64_t handle, uint32_t member, uint64_t blocks, bool is_whole) {
    struct graph graph = graph_of(handle);
    struct site_item item = {SITE_MEMBER, .parent = graph.last_member, .first = member,
                             .second = blocks <= UINT32_MAX ? (uint32_t)blocks : 0};
    uint32_t id = member && !site_table_is_half_full() ? site_add(item) : 0;
    graph.last_member = id ?: graph.last_member;
    graph.is_whole &= is_whole && (id || !member);
    keep(handle, graph);
}

static void add_child(uint64_t handle, uint64_t child_handle) {
    struct graph child = graph_of(child_handle);
    add_member(handle, child.last_member, 0, child.is_whole);
}

uint32_t graph_last_member(uint64_t handle, bool *is_partial) {
    *is_partial = true;
    if (!lock_take(&process->graphs_lock))
        return 0;
    struct graph graph = graph_of(handle);
    *is_partial = !graph.is_whole || nodes_were_changed;
    lock_release(&process->graphs_lock);
    return graph.last_member;
}

/* ---- Capture ---- */

/* 0 unless the stream is being captured. Asking about the legacy stream, which never is, would be an error. */
static uint64_t capturing_graph(const struct library *driver, uint64_t stream) {
    uint64_t graph = 0;
    int status = 0;
    if (stream < PER_THREAD_STREAM || !driver->direct_calls.capture_info)
        return 0;
    return driver->direct_calls.capture_info(stream, &status, NULL, &graph, NULL, NULL) == 0 && status ? graph : 0;
}

bool graphs_stream_is_captured(const struct library *driver, uint64_t stream) {
    return capturing_graph(driver, stream) != 0;
}

bool graphs_capture(const struct library *driver, const struct queue_entry *entry) {
    struct job_state saved = job_state_save();
    uint64_t graph = capturing_graph(driver, entry->stream);
    if (graph && lock_take(&process->graphs_lock)) {
        if (entry->kind == QUEUE_KERNEL)
            add_member(graph, entry->site, grid_blocks(entry->grid), entry->site != 0);
        else if (entry->kind == QUEUE_GRAPH)
            add_member(graph, entry->last_member, 0, !(entry->flags & QUEUE_PARTIAL));
        lock_release(&process->graphs_lock);
    }
    job_state_restore(saved);
    return graph != 0;
}

/* ---- Calls ---- */

/* CUDA_KERNEL_NODE_PARAMS. Its first version ends before `kernel`. */
struct ON_DISK kernel_node {
    uint64_t function;
    uint32_t grid[3], block[3], shared_bytes, padding;
    uint64_t arguments, extra, kernel;
};

/* CUgraphNodeParams */
struct ON_DISK any_node {
    uint32_t type, reserved[3];
    union {
        struct kernel_node kernel;
        uint64_t child;
    };
};

enum { KERNEL_NODE = 0, CHILD_NODE = 4, CONDITIONAL_NODE = 13 };

static struct any_node node_of(const struct slot *slot, const struct record *record) {
    const struct api_function *function = slot->function;
    if (function->effect == EFFECT_ADD_CHILD_NODE)
        return (struct any_node){CHILD_NODE, .child = record_named(record, slot->function, "childGraph")};
    struct any_node node = {.type = KERNEL_NODE};
    const struct blob *blob = record_blob(record, function, api_param_index(function, "nodeParams"));
    if (blob && function->effect == EFFECT_ADD_KERNEL_NODE)
        memcpy(&node.kernel, blob_bytes(blob), min_u64(blob->size, sizeof node.kernel));
    else if (blob)
        memcpy(&node, blob_bytes(blob), min_u64(blob->size, sizeof node));
    return node;
}

static void add_node(struct thread *thread, uint64_t graph, struct any_node node) {
    const struct kernel_node *kernel = &node.kernel;
    if (node.type == KERNEL_NODE) {
        uint32_t site = launch_site(thread, kernel->function ?: kernel->kernel, &(bool){false});
        add_member(graph, site, (uint64_t)kernel->grid[0] * kernel->grid[1] * kernel->grid[2], site != 0);
    } else if (node.type == CHILD_NODE) {
        add_child(graph, node.child);
    } else if (node.type == CONDITIONAL_NODE) {
        add_member(graph, 0, 0, false);
    }
}

static void begin_capture(const struct slot *slot, const struct record *record) {
    uint64_t stream = record_named(record, slot->function, "hStream") ?: slot->queue.default_stream;
    uint64_t graph = capturing_graph(slot->library, stream);
    __atomic_fetch_add(&open_captures, 1, __ATOMIC_RELAXED);
    if (graph && !record_named(record, slot->function, "hGraph"))
        keep(graph, (struct graph){.is_whole = true});
}

static void apply(struct thread *thread, const struct slot *slot, const struct record *record) {
    const struct api_function *function = slot->function;
    uint64_t graph = record_named(record, function, "hGraph");
    int64_t subject = 0; /* the first parameter: what the call makes, changes or destroys */
    record_value(record, function, 0, &subject);
    switch (function->effect) {
    case EFFECT_BEGIN_RECAPTURE:
        nodes_were_changed = true;
        begin_capture(slot, record);
        break;
    case EFFECT_BEGIN_CAPTURE:
        begin_capture(slot, record);
        break;
    case EFFECT_END_CAPTURE:
        __atomic_fetch_sub(&open_captures, graphs_are_being_captured(), __ATOMIC_RELAXED);
        break;
    case EFFECT_CREATE_GRAPH:
        keep((uint64_t)subject, (struct graph){.is_whole = true});
        break;
    case EFFECT_COPY_GRAPH:
        keep((uint64_t)subject, graph_of(graph ?: record_named(record, function, "originalGraph")));
        break;
    case EFFECT_DESTROY_GRAPH:
        forget((uint64_t)subject);
        break;
    case EFFECT_ADD_KERNEL_NODE:
    case EFFECT_ADD_CHILD_NODE:
    case EFFECT_ADD_NODE:
        add_node(thread, graph, node_of(slot, record));
        break;
    default:
        nodes_were_changed = true;
        break;
    }
}

void graphs_update(struct thread *thread, const struct slot *slot, const struct record *record) {
    bool ends_spoilt_capture = slot->function->effect == EFFECT_END_CAPTURE && record->status == CAPTURE_INVALIDATED;
    if ((record->status && !ends_spoilt_capture) || !lock_take(&process->graphs_lock))
        return;
    struct job_state saved = job_state_save();
    apply(thread, slot, record);
    job_state_restore(saved);
    lock_release(&process->graphs_lock);
}
