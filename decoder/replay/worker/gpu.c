/* The worker's context and buffers. */
#include "decoder/replay/worker/worker.h"

#include <dlfcn.h>

enum { SLACK = 2 * FULL_ALIGNMENT, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static const char *refusal(const char *what, const char *function, int32_t status) {
    return status == NO_SUCH_FUNCTION ? text("%s: the driver has no %s", what, function)
                                      : text("%s: %s returned %s", what, function, status_name(API_CUDA, 1, status));
}

const char *worker_open_gpu(struct worker *worker, int ordinal) {
    int count = 0, major = 0, minor = 0;
    uint64_t context = 0, total;
    int32_t status;
    if (worker->has_context)
        return NULL;
    if (!worker->driver && !(worker->driver = dlopen(worker->driver_name, RTLD_NOW)))
        return text("there is no GPU driver here (%s)", dlerror());
    if ((status = CALL(worker->driver, "cuInit", 0)))
        return refusal("there is no usable GPU here", "cuInit", status);
    CALL(worker->driver, "cuDeviceGetCount", (uintptr_t)&count);
    uint64_t device = ordinal < count ? (uint64_t)ordinal : 0;
    if ((status = CALL(worker->driver, "cuDevicePrimaryCtxRetain", (uintptr_t)&context, device)))
        return refusal("the GPU gives no context", "cuDevicePrimaryCtxRetain", status);
    if ((status = CALL(worker->driver, "cuCtxSetCurrent", context)))
        return refusal("the GPU gives no context", "cuCtxSetCurrent", status);
    CALL(worker->driver, "cuDeviceGetName", (uintptr_t)worker->device, sizeof worker->device - 1, device);
    CALL(worker->driver, "cuDeviceGetAttribute", (uintptr_t)&major, CAPABILITY_MAJOR, device);
    CALL(worker->driver, "cuDeviceGetAttribute", (uintptr_t)&minor, CAPABILITY_MINOR, device);
    worker->capability = major * 10 + minor;
    if (CALL(worker->driver, "cuMemGetInfo_v2", (uintptr_t)&worker->free_memory, (uintptr_t)&total))
        worker->free_memory = 1024 * MIB;
    worker->has_context = true;
    return NULL;
}

/* In one allocation: the array of pointers if there is one, and then each piece of data. */
struct layout {
    int64_t table, lead, pitch, pointers, offset, total;
    const json_t *contents;
};

static struct layout layout_of(json_t *buffer) {
    json_int_t size = 0, alignment = FULL_ALIGNMENT, pointers = 0;
    int two_sided = 0;
    json_t *contents = NULL;
    json_unpack(buffer, "[I, I, b, I, o]", &size, &alignment, &two_sided, &pointers, &contents);
    struct layout layout = {.pointers = pointers, .offset = alignment % FULL_ALIGNMENT, .contents = contents};
    layout.table = pointers ? size_multiple(size_plus(size_times(pointers, 8), SLACK), FULL_ALIGNMENT) : 0;
    layout.lead = two_sided ? size_multiple(size, FULL_ALIGNMENT) : 0;
    layout.pitch = size_plus(layout.lead, size_multiple(size_plus(size, SLACK), FULL_ALIGNMENT));
    layout.total = size ? size_plus(layout.table, size_times(layout.pitch, larger(pointers, 1))) : 0;
    return layout;
}

static int32_t fill(const struct worker *worker, struct layout layout, uint64_t start, uint64_t address) {
    size_t count = layout.pointers ? (size_t)layout.pointers : json_array_size(layout.contents);
    size_t width = layout.pointers ? sizeof(uint64_t) : sizeof(int32_t);
    int32_t status = CALL(worker->driver, "cuMemsetD8_v2", start, 0, (uint64_t)layout.total);
    if (status > 0 || !count)
        return status;
    uint8_t *bytes = arena_allocate(&scratch, count * width);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = layout.pointers ? start + (uint64_t)(layout.table + layout.lead) + i * (uint64_t)layout.pitch
                                         : (uint64_t)json_integer_value(json_array_get(layout.contents, i));
        memcpy(bytes + i * width, &value, width);
    }
    return CALL(worker->driver, "cuMemcpyHtoD_v2", address, (uintptr_t)bytes, count * width);
}

static const char *check_limit(const struct worker *worker, const json_t *buffers, uint64_t limit) {
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(buffers); i++)
        total = size_plus(total, layout_of(json_array_get(buffers, i)).total);
    if ((uint64_t)total <= (limit ? limit : worker->free_memory / 2))
        return NULL;
    return text("its buffers need %s of GPU memory, and the limit is %s (--memory sets it)", size_text((uint64_t)total),
                limit ? size_text(limit) : text("half of the %s that is free", size_text(worker->free_memory)));
}

const char *worker_allocate(struct worker *worker, const json_t *buffers, uint64_t limit, bool on_gpu) {
    static _Alignas(FULL_ALIGNMENT) uint8_t stand_in[OUTPUT_BYTES];
    size_t count = json_array_size(buffers);
    const char *excess = on_gpu ? check_limit(worker, buffers, limit) : NULL;
    worker->addresses = arena_allocate(&scratch, count * sizeof *worker->addresses);
    worker->allocations = arena_allocate(&scratch, count * sizeof *worker->allocations);
    for (size_t i = 0; i < count && !excess; i++) {
        struct layout layout = layout_of(json_array_get(buffers, i));
        uint64_t start = 0;
        worker->addresses[i] = (uintptr_t)stand_in + (uint64_t)layout.offset;
        if (!layout.total || !on_gpu)
            continue;
        int32_t status = CALL(worker->driver, "cuMemAlloc_v2", (uintptr_t)&start, (uint64_t)layout.total);
        if (status)
            return refusal(text("a buffer of %s cannot be had", size_text((uint64_t)layout.total)), "cuMemAlloc",
                           status);
        worker->allocations[worker->allocation_count++] = start;
        worker->addresses[i] = start + (uint64_t)(layout.offset + (layout.pointers ? 0 : layout.lead));
        if ((status = fill(worker, layout, start, worker->addresses[i])) > 0)
            return refusal("a buffer cannot be filled", "the copy", status);
    }
    return excess;
}

void worker_free_buffers(struct worker *worker) {
    while (worker->allocation_count)
        CALL(worker->driver, "cuMemFree_v2", worker->allocations[--worker->allocation_count]);
}
