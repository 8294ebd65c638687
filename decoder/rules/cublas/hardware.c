/* Types and cuBLAS versions that a GPU is too old for. */
#include "decoder/rules/cublas/product.h"

/* Capabilities are as call_capability() gives them. Each type is known to work from `works_from` on. */
static const struct {
    int64_t type, compute; /* a compute type of 0 means any */
    int works_from;
    const char *what, *fix, *source;
} floors[] = {
    {BF16, 0, 70, "bf16",
     "Turn bf16 off: use fp16 or fp32 (in PyTorch, autocast with dtype=torch.float16), or a newer GPU.",
     "reported: bf16 GEMMs fail on compute capabilities 5.2 and 6.0, and pass on 7.5. The manual gives no minimum"},
    {F16, COMPUTE_16F, 53, "fp16 arithmetic", "Accumulate in fp32: call cublasGemmEx with CUBLAS_COMPUTE_32F.",
     "documented in the cuBLAS manual for cublasHgemm: compute capability 5.3"},
    {I8, COMPUTE_32I, 61, "int8", "Turn int8 quantisation off, or use a newer GPU.",
     "reported: int8 products need the instructions that came with compute capability 6.1"},
    {E4M3, 0, 89, "fp8", "Use bf16 or fp16, or a GPU of compute capability 8.9 or later.",
     "documented in the cuBLAS manual (cublasLtMatmul), which names no fp8 device before compute capability 8.9"},
    {FP4, 0, 100, "fp4", "Use a wider type, or a GPU of compute capability 10.0 or later.",
     "documented in the cuBLAS manual (narrow precision data types)"},
};

static bool check_old_gpu(struct finding *finding, const struct product *product) {
    int capability = call_capability(product->call);
    if (capability && capability < MAXWELL && call_status_is(product->call, "ARCH_MISMATCH")) {
        finding->grade = call_is(product->call, "cublas*Ex") ? GRADE_PROVEN : GRADE_LIKELY;
        report_source(finding, "documented in the cuBLAS manual (cublasGemmEx)");
        report_fix(finding,
                   "Call the GEMM for one type, such as cublasSgemm, in default math mode; or use a newer GPU.");
        return report(finding, "%s needs compute capability 5.0 or later, but the GPU is %s",
                      function_plain_name(product->call->function), device_text(call_device(product->call)));
    }
    int64_t type = is_fp8(product->matrices[A].type) ? E4M3 : product->matrices[A].type;
    for (size_t i = 0; i < COUNT_OF(floors) && capability; i++) {
        if (floors[i].type != type || capability >= floors[i].works_from ||
            (floors[i].compute && floors[i].compute != plain_compute(product->compute)))
            continue;
        report_fix(finding, "%s", floors[i].fix);
        report_source(finding, "%s", floors[i].source);
        return report(finding, "the matrix product uses %s, and %s is probably too old for it", floors[i].what,
                      device_text(call_device(product->call)));
    }
    return false;
}

PRODUCT_RULE(gemm_old_gpu, check_old_gpu, .id = "cublas.gemm.old-gpu", .title = "the GPU is too old for the data type",
             .grade = GRADE_LIKELY, .functions = PRODUCT_FUNCTIONS, .statuses = "NOT_SUPPORTED ARCH_MISMATCH SUCCESS",
             .applies = "the Ex family below compute capability 5.0, bf16 below 7.0, fp16 arithmetic below 5.3, int8 "
                        "below 6.1, fp8 below 8.9 "
                        "and fp4 below 10.0",
             .source = "reported by users of each type; the cuBLAS manual gives a minimum for only some",
             .fix = "Use a wider type, or a newer GPU.");
