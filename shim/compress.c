#include "shim/compress.h"

#include "shim/process.h"
#include "shim/system.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

/* zstd's fastest search, with a window that spans a whole chunk: a training step repeats calls from far back. */
static const ZSTD_compressionParameters tuning = {
    .windowLog = 18, .chainLog = 12, .hashLog = 14, .searchLog = 1, .minMatch = 7, .strategy = ZSTD_fast};

struct compressor {
    uint8_t *memory; /* the output buffer, then zstd's workspace */
    ZSTD_CCtx *context;
};

static struct compressor compressors[COMPRESSORS];

static bool set_up(struct compressor *compressor) {
    size_t workspace = ZSTD_estimateCCtxSize_usingCParams(tuning);
    if (!compressor->memory && !(compressor->memory = map_private(COMPRESSOR_BUFFER_SIZE + workspace)))
        return false;
    /* Afresh each time: a fork may have caught another thread in the middle of using it. */
    ZSTD_CCtx *context = compressor->context =
        ZSTD_initStaticCCtx(compressor->memory + COMPRESSOR_BUFFER_SIZE, workspace);
    if (!context)
        return false;
    ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, (int)tuning.windowLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, (int)tuning.chainLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, (int)tuning.hashLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_searchLog, (int)tuning.searchLog);
    ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, (int)tuning.minMatch);
    ZSTD_CCtx_setParameter(context, ZSTD_c_strategy, (int)tuning.strategy);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    return true;
}

struct compressor *compressor_borrow(void) {
    size_t index = 0;
    while (index < COMPRESSORS && !lock_try(&process->compressor_locks[index]))
        index++;
    if (index == COMPRESSORS && !lock_take(&process->compressor_locks[index = (size_t)current_tid() % COMPRESSORS]))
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
    return compressor->memory;
}

size_t compress_bytes(struct compressor *compressor, void *into, size_t room, const void *bytes, size_t size) {
    size_t packed = ZSTD_compress2(compressor->context, into, room, bytes, size);
    return ZSTD_isError(packed) ? 0 : packed;
}
