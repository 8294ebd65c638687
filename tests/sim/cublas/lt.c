// The simulated libcublasLt. It accepts every problem; inject a fault to make one fail.
#include "tests/sim/attributes.h"
#include "tests/sim/cublas/status.h"
#include "tests/sim/runtime.h"

enum { COMPUTE_TYPE = 0, SCALE_TYPE = 1 };
enum { LAYOUT_TYPE = 0, LAYOUT_ROWS = 2, LAYOUT_COLS = 3, LAYOUT_LD = 4 };

struct heuristic_result {
    uint64_t algo[8];
    size_t workspace_size;
    int state;
    float waves;
    int reserved[4];
};

VERSION_PROPERTY(cublasLtGetProperty, INVALID_VALUE)

size_t cublasLtGetVersion(void) {
    return VERSION_NUMBER;
}

int cublasLtCreate(struct handle **lightHandle) {
    SIM_ENTER();
    return runtime_open(lightHandle, "sim_matmul_kernel", 0) ? NOT_INITIALIZED : 0;
}

int cublasLtDestroy(struct handle *lightHandle) {
    SIM_ENTER();
    if (!lightHandle)
        return NOT_INITIALIZED;
    runtime_close(lightHandle);
    return 0;
}

int cublasLtMatmulDescCreate(struct attributes **matmulDesc, int computeType, int scaleType) {
    SIM_ENTER();
    *matmulDesc = attributes_new();
    attributes_set(*matmulDesc, COMPUTE_TYPE, &computeType, sizeof computeType);
    attributes_set(*matmulDesc, SCALE_TYPE, &scaleType, sizeof scaleType);
    return 0;
}

int cublasLtMatrixLayoutCreate(struct attributes **matLayout, int type, uint64_t rows, uint64_t cols, int64_t ld) {
    SIM_ENTER();
    *matLayout = attributes_new();
    attributes_set(*matLayout, LAYOUT_TYPE, &type, sizeof type);
    attributes_set(*matLayout, LAYOUT_ROWS, &rows, sizeof rows);
    attributes_set(*matLayout, LAYOUT_COLS, &cols, sizeof cols);
    attributes_set(*matLayout, LAYOUT_LD, &ld, sizeof ld);
    return 0;
}

int cublasLtMatmulPreferenceCreate(struct attributes **pref) {
    SIM_ENTER();
    *pref = attributes_new();
    return 0;
}

int cublasLtMatrixTransformDescCreate(struct attributes **transformDesc, int scaleType) {
    SIM_ENTER();
    *transformDesc = attributes_new();
    return 0;
}

int cublasLtMatrixTransform(struct handle *lightHandle) {
    SIM_ENTER();
    return lightHandle ? 0 : NOT_INITIALIZED;
}

#define DESCRIPTOR(kind)                                                                                               \
    int kind##SetAttribute(struct attributes *desc, int attr, const void *buf, size_t sizeInBytes) {                   \
        SIM_ENTER();                                                                                                   \
        if (!desc || !buf || sizeInBytes == 0 || sizeInBytes > 64)                                                     \
            return INVALID_VALUE;                                                                                      \
        attributes_set(desc, attr, buf, sizeInBytes);                                                                  \
        return 0;                                                                                                      \
    }                                                                                                                  \
    int kind##GetAttribute(struct attributes *desc, int attr, void *buf, size_t sizeInBytes, size_t *sizeWritten) {    \
        SIM_ENTER();                                                                                                   \
        size_t size = desc ? attributes_get(desc, attr, buf, sizeInBytes) : 0;                                         \
        if (sizeWritten)                                                                                               \
            *sizeWritten = size;                                                                                       \
        return size ? 0 : INVALID_VALUE;                                                                               \
    }                                                                                                                  \
    int kind##Destroy(struct attributes *desc) {                                                                       \
        SIM_ENTER();                                                                                                   \
        attributes_free(desc);                                                                                         \
        return 0;                                                                                                      \
    }
DESCRIPTOR(cublasLtMatmulDesc)
DESCRIPTOR(cublasLtMatrixLayout)
DESCRIPTOR(cublasLtMatrixTransformDesc)
DESCRIPTOR(cublasLtMatmulPreference)

int cublasLtMatmulAlgoGetHeuristic(struct handle *lightHandle, void *operationDesc, void *Adesc, void *Bdesc,
                                   void *Cdesc, void *Ddesc, void *preference, int requestedAlgoCount,
                                   struct heuristic_result heuristicResultsArray[], int *returnAlgoCount) {
    SIM_ENTER();
    if (!lightHandle)
        return NOT_INITIALIZED;
    if (requestedAlgoCount <= 0 || !heuristicResultsArray || !returnAlgoCount)
        return INVALID_VALUE;
    long engines = sim_setting("SIM_ENGINES", 1);
    *returnAlgoCount = engines < requestedAlgoCount ? (int)engines : requestedAlgoCount;
    memset(heuristicResultsArray, 0, *returnAlgoCount * sizeof *heuristicResultsArray);
    return 0;
}

int cublasLtMatmul(struct handle *lightHandle, void *computeDesc, const void *alpha, const void *A, void *Adesc,
                   const void *B, void *Bdesc, const void *beta, const void *C, void *Cdesc, void *D, void *Ddesc,
                   const void *algo, void *workspace, size_t workspaceSizeInBytes, void *stream) {
    SIM_ENTER();
    if (!lightHandle)
        return NOT_INITIALIZED;
    if (!computeDesc || !Adesc || !Bdesc || !Cdesc || !Ddesc || !alpha || !beta)
        return INVALID_VALUE;
    return runtime_launch(lightHandle, stream) ? EXECUTION_FAILED : 0;
}
