// The simulated libcublas. A GEMM checks its sizes and launches a kernel that computes nothing.
#include "tests/sim/cublas/status.h"
#include "tests/sim/runtime.h"

enum { F32 = 0, F64 = 1, F16 = 2, C32 = 4, C64 = 5, BF16 = 14, OUT_OF_MEMORY = 2 };

#define ENTER(handle)                                                                                                  \
    SIM_ENTER();                                                                                                       \
    RETURN_IF_FAILED((handle) ? 0 : NOT_INITIALIZED)

VERSION_PROPERTY(cublasGetProperty, INVALID_VALUE)

int cublasGetVersion_v2(struct handle *handle, int *version) {
    SIM_ENTER();
    *version = VERSION_NUMBER;
    return 0;
}

int cublasCreate_v2(struct handle **handle) {
    SIM_ENTER();
    int status = runtime_open(handle, "sim_gemm_kernel", 8 * MIB);
    if (status)
        return status == OUT_OF_MEMORY ? ALLOC_FAILED : NOT_INITIALIZED;
    return 0;
}

int cublasDestroy_v2(struct handle *handle) {
    ENTER(handle);
    runtime_close(handle);
    return 0;
}

#define PROPERTY(setter, getter, type, field)                                                                          \
    int setter(struct handle *handle, type value) {                                                                    \
        ENTER(handle);                                                                                                 \
        handle->field = value;                                                                                         \
        return 0;                                                                                                      \
    }                                                                                                                  \
    int getter(struct handle *handle, __typeof__(type) *value) {                                                       \
        ENTER(handle);                                                                                                 \
        *value = handle->field;                                                                                        \
        return 0;                                                                                                      \
    }
PROPERTY(cublasSetStream_v2, cublasGetStream_v2, void *, stream)
PROPERTY(cublasSetMathMode, cublasGetMathMode, int, math_mode)
PROPERTY(cublasSetPointerMode_v2, cublasGetPointerMode_v2, int, pointer_mode)

int cublasSetWorkspace_v2(struct handle *handle, void *workspace, size_t workspaceSizeInBytes) {
    ENTER(handle);
    return SIM_MAJOR < 13 && (uintptr_t)workspace % 256 ? INVALID_VALUE : 0;
}

struct gemm {
    int transa, transb, type;
    int64_t m, n, k, lda, ldb, ldc;
};

static int run_gemm(const struct handle *handle, struct gemm g) {
    if ((unsigned)g.transa > 2 || (unsigned)g.transb > 2 || g.m < 0 || g.n < 0 || g.k < 0)
        return INVALID_VALUE;
    if (g.lda < 1 || g.ldb < 1 || g.ldc < 1)
        return INVALID_VALUE;
    if (g.lda < (g.transa ? g.k : g.m) || g.ldb < (g.transb ? g.n : g.k) || g.ldc < g.m)
        return INVALID_VALUE;
    // Users report that bf16 fails on compute capabilities 5.2 and 6.0, and passes on 7.5.
    if (g.type == BF16 && handle->device.cc_major < 7)
        return NOT_SUPPORTED;
    if (g.m % sim_setting("SIM_GEMM_M_MULTIPLE", 1))
        return NOT_SUPPORTED;
    return runtime_launch(handle, handle->stream) ? EXECUTION_FAILED : 0;
}

// `size` is the integer type of the sizes. The remaining arguments are the parameters after alpha.
#define GEMM(name, size, type, ...)                                                                                    \
    int name(struct handle *handle, int transa, int transb, size m, size n, size k, const void *alpha, __VA_ARGS__) {  \
        ENTER(handle);                                                                                                 \
        if (!alpha || !beta)                                                                                           \
            return INVALID_VALUE;                                                                                      \
        return run_gemm(handle, (struct gemm){transa, transb, type, m, n, k, lda, ldb, ldc});                          \
    }

#define TYPED_OPERANDS(size)                                                                                           \
    const void *A, int Atype, size lda, const void *B, int Btype, size ldb, const void *beta, void *C, int Ctype,      \
        size ldc
#define PLAIN_OPERANDS const void *A, int lda, const void *B, int ldb, const void *beta, void *C, int ldc

#define GROUPED_GEMM(name, size)                                                                                       \
    int name(struct handle *handle, const int transa[], const int transb[], const size m[], const size n[],            \
             const size k[], const void *alpha, const void *A, int Atype, const size lda[], const void *B, int Btype,  \
             const size ldb[], const void *beta, void *C, int Ctype, const size ldc[], size group_count,               \
             const size group_size[], int computeType) {                                                               \
        ENTER(handle);                                                                                                 \
        if (group_count < 0 || !transa || !transb || !m || !n || !k || !lda || !ldb || !ldc || !group_size)            \
            return INVALID_VALUE;                                                                                      \
        for (size i = 0; i < group_count; i++)                                                                         \
            RETURN_IF_FAILED(run_gemm(                                                                                 \
                handle, (struct gemm){transa[i], transb[i], Atype, m[i], n[i], k[i], lda[i], ldb[i], ldc[i]}));        \
        return 0;                                                                                                      \
    }

#define EX_FAMILY(suffix, size)                                                                                        \
    GEMM(cublasGemmEx##suffix, size, Atype, TYPED_OPERANDS(size), int computeType, int algo)                           \
    GEMM(cublasGemmBatchedEx##suffix, size, Atype, TYPED_OPERANDS(size), size batchCount, int computeType, int algo)   \
    GEMM(cublasGemmStridedBatchedEx##suffix, size, Atype, const void *A, int Atype, size lda, long long strideA,       \
         const void *B, int Btype, size ldb, long long strideB, const void *beta, void *C, int Ctype, size ldc,        \
         long long strideC, size batchCount, int computeType, int algo)                                                \
    GEMM(cublasSgemmEx##suffix, size, Atype, TYPED_OPERANDS(size))                                                     \
    GEMM(cublasCgemmEx##suffix, size, Atype, TYPED_OPERANDS(size))                                                     \
    GEMM(cublasCgemm3mEx##suffix, size, Atype, TYPED_OPERANDS(size))

EX_FAMILY(, int)
#if SIM_MAJOR != 11
EX_FAMILY(_64, int64_t)
GROUPED_GEMM(cublasGemmGroupedBatchedEx, int)
GROUPED_GEMM(cublasGemmGroupedBatchedEx_64, int64_t)
#endif

#define CLASSIC_FAMILY(name, suffix, type)                                                                             \
    GEMM(name##suffix, int, type, PLAIN_OPERANDS)                                                                      \
    GEMM(name##Batched, int, type, PLAIN_OPERANDS, int batchCount)                                                     \
    GEMM(name##StridedBatched, int, type, const void *A, int lda, long long strideA, const void *B, int ldb,           \
         long long strideB, const void *beta, void *C, int ldc, long long strideC, int batchCount)

CLASSIC_FAMILY(cublasSgemm, _v2, F32)
CLASSIC_FAMILY(cublasDgemm, _v2, F64)
CLASSIC_FAMILY(cublasHgemm, , F16)
CLASSIC_FAMILY(cublasCgemm, _v2, C32)
CLASSIC_FAMILY(cublasZgemm, _v2, C64)
GEMM(cublasCgemm3m, int, C32, PLAIN_OPERANDS)
GEMM(cublasZgemm3m, int, C64, PLAIN_OPERANDS)

int cublasSgemv_v2(struct handle *handle, int trans, int m, int n, const float *alpha, const float *A, int lda,
                   const float *x, int incx, const float *beta, float *y, int incy) {
    ENTER(handle);
    if ((unsigned)trans > 2 || m < 0 || n < 0 || lda < 1 || lda < m || !incx || !incy)
        return INVALID_VALUE;
    return runtime_launch(handle, handle->stream) ? EXECUTION_FAILED : 0;
}
