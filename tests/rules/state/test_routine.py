"""A failure is routine only with evidence. Each rule is shown the same failure with that evidence and without."""

from rules.scenes import excuses, scenes, spares

BLAS = "handle = new(cublas.cublasCreate_v2)"
PROBE = "cuda.cuStreamIsCapturing(0, byref(c_int()))"
SURVEY = """
    context()
    library = new(cuda.cuLibraryLoadData, "image", None, None, 0, None, None, 0)
    for name in "abc":
        inject("cuLibraryGetKernel=209,first=1" if name in "{missing}" else "")
        cuda.cuLibraryGetKernel(byref(c_void_p()), library, "{prefix}" + name)
"""


def allocations(*mebibytes):
    return f"context(); [cuda.cuMemAlloc_v2(byref(c_void_p()), size << 20) for size in {mebibytes}]"


test_routine = scenes(
    excuses("routine.probe", f"cuda.cuInit(0); {PROBE}", faults="cuStreamIsCapturing=201"),
    spares("routine.probe", f"context(); {PROBE}", faults="cuStreamIsCapturing=700"),
    excuses("routine.teardown", "context(); cuda.cuMemFree_v2(alloc())", faults="cuMemFree_v2=4"),
    spares("routine.teardown", "context(); cuda.cuMemFree_v2(alloc())", faults="cuMemFree_v2=3"),
    excuses("routine.inner", f"{BLAS}; inject('cuStreamDestroy_v2=400'); ok(cublas.cublasDestroy_v2(handle))"),
    spares("routine.inner", f"{BLAS}; inject('cuStreamDestroy_v2=700'); ok(cublas.cublasDestroy_v2(handle))"),
    excuses("routine.retry", allocations(1100, 990), free_mib=1000),
    spares("routine.retry", allocations(1100, 2), free_mib=1000),
    excuses(
        "routine.fallback", f"{BLAS}; gemm_ex(handle, algo=1); ok(gemm_ex(handle))", faults="cublasGemmEx=15,first=1"
    ),
    spares("routine.fallback", f"{BLAS}; gemm_ex(handle); ok(gemm_ex(handle, m=8))", faults="cublasGemmEx=15,first=1"),
    excuses("routine.survey", SURVEY.format(prefix="ncclKernel_", missing="ac")),
    spares("routine.survey", SURVEY.format(prefix="ncclKernel_", missing="abc")),
    spares("routine.survey", SURVEY.format(prefix="mine_", missing="ac")),
    excuses("routine.echo", "cuda.cuInit(0); cuda.cuDeviceGetCount(byref(c_int()))", "device.none", devices=0),
    spares("routine.echo", "context(); launch(kernel('k'), grid=(0, 1, 1)); cuda.cuMemAlloc_v2(byref(c_void_p()), 0)"),
)
