"""Causes in the job's state: memory, a dead context, a graph capture, pointers and handles."""

import pytest

from rules.scenes import fires, scenes, spares

BLAS = "cublas.cublasCreate_v2(byref(c_void_p()))"
DNN = "cudnn.cudnnCreate(byref(c_void_p()))"
CAPTURE = "context(); stream = new(cuda.cuStreamCreate, 0); ok(cuda.cuStreamBeginCapture_v2(stream, 0))"
OTHER_STREAM = "context({}); stream = new(cuda.cuStreamCreate, 0); context(0); launch(kernel('fill'), stream=stream)"
HEURISTIC = """
    descriptor = c_void_p()
    ok(cudnn.cudnnBackendCreateDescriptor(4, byref(descriptor)))
    cudnn.cudnnBackendGetAttribute(descriptor, 202, 15, 0, byref(c_int64()), None)
"""


def allocate(size, function="cuMemAlloc_v2"):
    return f"context(); cuda.{function}(byref(c_void_p()), {size}, 0)"


test_memory = scenes(
    fires("memory.device", allocate(2**31), "needed 2 GiB", free_mib=1024),
    fires("memory.device", BLAS, "pid 77 (trainer)", holders="77:trainer:81916"),
    fires("memory.device", f"context(); alloc(64 << 20); {DNN}", "cudnnCreate", "0 bytes free", free_mib=64),
    fires("memory.device", f"context(); {BLAS}", "3 MiB free", grade="likely", free_mib=3, faults="cublasCreate_v2=1"),
    spares("memory.device", f"context(); {BLAS}", faults="cublasCreate_v2=3"),
    spares("memory.device", allocate(2**30, "cuMemHostAlloc"), faults="cuMemHostAlloc=2"),
    fires("memory.host", allocate(2**30, "cuMemHostAlloc"), "pin 1 GiB", faults="cuMemHostAlloc=2"),
    spares("memory.host", allocate(2**40)),
    fires("memory.empty", allocate(0), "0 bytes"),
    spares("memory.empty", allocate(1), faults="cuMemAlloc_v2=1"),
)

test_dead_context_and_capture = scenes(
    fires(
        "context.dead", f"context(); launch(kernel('fill')); {BLAS}", "illegal address", "fill", faulting_kernel="fill"
    ),
    spares("context.dead", "context(); launch(kernel('fill'))", faults="cuLaunchKernel=701"),
    fires("capture.refused", f"{CAPTURE}; {BLAS}", "cublasCreate", "graph capture"),
    fires("capture.refused", f"{CAPTURE}; cuda.cuStreamSynchronize(stream)", "cuStreamSynchronize"),
    spares("capture.refused", f"{CAPTURE}; launch(kernel('fill'), block=(0, 1, 1), stream=stream)"),
    fires("cudnn.no-engine", HEURISTIC, "no engine", engines=0),
    spares("cudnn.no-engine", HEURISTIC + "    cuda.cuInit(1)", engines=1),
)

test_pointers_and_handles = scenes(
    fires("pointer.host", "context(); cuda.cuMemcpyHtoD_v2(int64s(1), int64s(1), 8)", "dstDevice", "host memory"),
    spares("pointer.host", "context(); cuda.cuMemcpyHtoD_v2(alloc(), int64s(1), 8)", faults="cuMemcpyHtoD_v2=1"),
    fires("pointer.stale", "context(); p = alloc(); cuda.cuMemFree_v2(p); cuda.cuMemFree_v2(p)", "no allocation"),
    spares("pointer.stale", "context(); cuda.cuMemFree_v2(alloc())", faults="cuMemFree_v2=1"),
    fires("pointer.inside", "context(); cuda.cuMemFree_v2(alloc() + 1)", "1 byte into"),
    spares("pointer.inside", "context(); cuda.cuMemFree_v2(alloc())", faults="cuMemFree_v2=1"),
    fires("pointer.overrun", "context(); cuda.cuMemsetD8_v2(alloc(4096) + 96, 0, 4001)", "4,001", "4,000"),
    spares("pointer.overrun", "context(); cuda.cuMemsetD8_v2(alloc(4096) + 96, 0, 4000)", faults="cuMemsetD8_v2=1"),
    fires("device.wrong", OTHER_STREAM.format(1), "device 1", "device 0", devices=2),
    spares("device.wrong", OTHER_STREAM.format(0), devices=2, faults="cuLaunchKernel=400"),
    fires(
        "handle.stale",
        "context(); s = new(cuda.cuStreamCreate, 0); cuda.cuStreamDestroy_v2(s); cuda.cuStreamSynchronize(s)",
        "no live CUstream",
        grade="likely",
    ),
    spares(
        "handle.stale",
        "context(); cuda.cuStreamSynchronize(new(cuda.cuStreamCreate, 0))",
        faults="cuStreamSynchronize=400",
    ),
)


@pytest.mark.parametrize("calls", [1, 3000])
def test_a_descriptor_is_shown_with_its_latest_setter(job, calls):
    job.simulate().python(f"""
        from simgpu import *
        handle, tensor = new(cudnn.cudnnCreate), tensor4d(1, 1, 1, 1)
        for n in range(1, {calls} + 1):
            cudnn.cudnnSetTensorNdDescriptorEx(tensor, 0, 0, 4, [7, 7, 7, 7])
            cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, n, 3, 5, 5)
        inject("cudnnSoftmaxForward=4000")
        cudnn.cudnnSoftmaxForward(handle, 0, 0, ONE, tensor, alloc(), ZERO, tensor, alloc())
    """)
    assert f"n={calls}, c=3" in job.gpushim("explain", job.trace_dir, status=1).stdout
