#include "shim/trace/compress.h"

#include "common/format/fold.h"
#include "shim/os/process.h"
#include "shim/os/system.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

/* zstd's fastest search. */
static const ZSTD_compressionParameters tuning = {
    .windowLog = 18, .chainLog = 12, .hashLog = 13, .searchLog = 1, .minMatch = 7, .strategy = ZSTD_fast};

struct buffers {
    uint8_t output[COMPRESSOR_BUFFER_SIZE], folded[FOLD_MAX_SIZE];
    struct fold_space fold_space;
    _Alignas(64) uint8_t zstd_workspace[];
};

struct compressor {
    struct buffers *memory;
    ZSTD_CCtx *context;
    uint32_t generation; /* of the process that set it up */
};

static struct compressor compressors[COMPRESSORS];

static bool set_up(struct compressor *compressor) {
    /* Afresh in each process: a fork may have caught another thread in the middle of using it. */
    uint32_t generation = __atomic_load_n(&process->generation, __ATOMIC_RELAXED);
    if (generation && compressor->generation == generation)
        return true;
    size_t workspace = ZSTD_estimateCCtxSize_usingCParams(tuning);
    if (!compressor->memory && !(compressor->memory = map_private(sizeof(struct buffers) + workspace)))
        return false;
    ZSTD_CCtx *context = compressor->context = ZSTD_initStaticCCtx(compressor->memory->zstd_workspace, workspace);
    if (!context)
        return false;
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, (int)tuning.windowLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, (int)tuning.chainLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, (int)tuning.hashLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_searchLog, (int)tuning.searchLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, (int)tuning.minMatch);
    ZSTD_CCtx_setParameter(context, ZSTD_c_strategy, (int)tuning.strategy);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, 1); /* on, whatever the effort */
    compressor->generation = generation;
    return true;
}

struct compressor *compressor_borrow(size_t lane) {
    size_t tried = 0;
    while (tried < COMPRESSORS && !lock_try(&process->compressor_locks[(lane + tried) % COMPRESSORS]))
        tried++;
    size_t index = (lane + tried) % COMPRESSORS;
    if (tried == COMPRESSORS && !lock_take(&process->compressor_locks[index]))
        return NULL;
    if (set_up(&compressors[index]))
        return &compressors[index];
    compressor_return(&compressors[index]);
    return NULL;
}

void compressor_return(struct compressor *compressor) {
    lock_release(&process->compressor_locks[compressor - compressors]);
}

uint8_t *compressor_buffer(struct compressor *compressor) {
    return compressor->memory->output;
}

size_t compress_bytes(struct compressor *compressor, void *into, size_t room, const void *bytes, size_t size,
                      enum effort effort) {
    ZSTD_CCtx_reset(compressor->context, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_targetLength, (int)effort);
    size_t packed = ZSTD_compress2(compressor->context, into, room, bytes, size);
    return ZSTD_isError(packed) ? 0 : packed;
}

/* Once folding has saved seven eighths, a search would cost more time than the bytes are worth. */
size_t compress_records(struct compressor *compressor, void *into, size_t room, const uint8_t *records, size_t size,
                        size_t count) {
    struct buffers *memory = compressor->memory;
    size_t folded = fold_records(memory->folded, records, size, count, &memory->fold_space);
    enum effort effort = folded <= size / 8 ? EFFORT_SKIM : EFFORT_BRISK;
    return folded ? compress_bytes(compressor, into, room, memory->folded, folded, effort) : 0;
}
