"""Making a context, having one, and what the driver says by itself."""

from rules.scenes import fires, scenes, spares

ALLOCATE = "cuda.cuMemAlloc_v2(byref(c_void_p()), 1024)"
ON_A_THREAD = f"import threading; context(); threading.Thread(target=lambda: {ALLOCATE}).start()"


def create(flags=0, device=0, result="byref(c_void_p())"):
    return f"cuda.cuInit(0); cuda.cuCtxCreate_v2({result}, {flags}, {device})"


test_context = scenes(
    fires("context.exclusive", create(), "exclusive", "4242", "julia", compute_mode=3, holders="4242:julia:300"),
    fires("context.exclusive", f"context(); {create()}", "this process", compute_mode=3, busy_status=101),
    spares("context.exclusive", create(), holders="4242:julia:300", faults="cuCtxCreate_v2=46"),
    fires("context.prohibited", create(), "prohibited", compute_mode=2),
    spares("context.prohibited", create(device=1), compute_mode="2,0", devices=2, faults="cuCtxCreate_v2=46"),
    fires("context.flags", create(flags=256), "256", "255"),
    fires("context.flags", create(flags=3), "flags 3"),
    spares("context.flags", create(flags=0xFC), faults="cuCtxCreate_v2=1"),
    fires("device.ordinal", create(device=2), "no device 2", "2 GPUs", devices=2),
    spares("device.ordinal", create(device=1), devices=2, faults="cuCtxCreate_v2=101"),
    fires("driver.null-result", create(result="None"), "pctx is NULL"),
    spares("driver.null-result", create(), faults="cuCtxCreate_v2=1"),
    fires("context.none", ON_A_THREAD, "no current context", "made on thread"),
    fires("context.none", f"cuda.cuInit(0); {ALLOCATE}", "none has been made"),
    spares("context.none", f"context(); {ALLOCATE}", faults="cuMemAlloc_v2=201"),
)

test_the_drivers_own_account = scenes(
    fires("driver.status", f"context(); {ALLOCATE}", "NVLink", faults="cuMemAlloc_v2=220"),
    fires("driver.status", create(), "busy or unavailable", grade="likely", faults="cuCtxCreate_v2=46"),
    fires("driver.status", "cublas.cublasCreate_v2(byref(c_void_p()))", "MPS", grade="likely", faults="cuInit=805"),
    fires(
        "driver.status",
        "context(); cuda.cuMemAllocAsync(byref(c_void_p()), 1024, None)",
        "no memory pools",
        grade="likely",
        faults="cuMemAllocAsync=801",
    ),
    spares("driver.status", f"context(); {ALLOCATE}", faults="cuMemAlloc_v2=400"),
    fires("driver.message", "context(); cuda.cuMemsetD32_v2(alloc() + 2, 0, 1)", "not aligned", grade="likely"),
    spares("driver.message", "context(); cuda.cuMemsetD32_v2(alloc(), 0, 1)", faults="cuMemsetD32_v2=1"),
    fires("call.unexplained", f"context(); {ALLOCATE}", "cuMemAlloc", grade="unexplained", faults="cuMemAlloc_v2=999"),
    spares("call.unexplained", "cuda.cuInit(1)"),
)
