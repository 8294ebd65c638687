#include "shim/track/stream_context.h"

#include "shim/os/process.h"
#include "shim/track/object_store.h"

enum { SEVERAL_CONTEXTS = 2 /* no context has an even tag */ };

HOT_DATA uint32_t sole_stream_context;
static uint32_t stream_kind;

void stream_context_note(uint64_t stream, uint32_t context) {
    if (!context || !lock_take(&process->objects_lock))
        return;
    __atomic_store_n(&stream_kind, api_kind("CUstream"), __ATOMIC_RELAXED);
    struct object *object = store_find(stream, stream_kind);
    if (object)
        __atomic_store_n(&object->source, context, __ATOMIC_RELAXED);
    bool is_sole = !sole_stream_context || sole_stream_context == context;
    __atomic_store_n(&sole_stream_context, is_sole ? context : SEVERAL_CONTEXTS, __ATOMIC_RELAXED);
    lock_release(&process->objects_lock);
}

uint32_t stream_context_look_up(uint64_t stream, uint32_t current) {
    const struct object *object = store_find(stream, __atomic_load_n(&stream_kind, __ATOMIC_RELAXED));
    uint32_t context = object ? (uint32_t)__atomic_load_n(&object->source, __ATOMIC_RELAXED) : 0;
    return context ?: current;
}
