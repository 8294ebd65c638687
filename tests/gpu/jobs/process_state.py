"""Jobs that fail over a capture, a fork, a device, a context or an event."""

import ctypes
import os
import sys
import threading

from .common import cause, driver, raw_kernel


@cause("capture.refused", "cublasCreate")
def bad_capture():
    """The first cuBLAS handle is made inside a graph capture."""
    import torch

    matrix = torch.ones(64, 64, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        matrix @ matrix


@cause("capture.refused", "cuStreamSynchronize")
def bad_capture_item():
    """A value is read on the host inside a graph capture."""
    import torch

    total = torch.ones(8, device="cuda").sum()
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        print((total + 1).item())


@cause("process.forked", "forked")
def bad_fork():
    """The child was forked after its parent had started CUDA."""
    import cupy

    cupy.ones(1)
    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    print(cupy.ones(1 << 24).sum())
    os._exit(0)


@cause("device.hidden", "CUDA_VISIBLE_DEVICES=7")
def bad_visible():
    """The program itself sets CUDA_VISIBLE_DEVICES to a GPU that does not exist."""
    os.environ["CUDA_VISIBLE_DEVICES"] = "7"
    import torch

    torch.ones(1, device="cuda")


@cause("device.ordinal", "no device 5")
def bad_ordinal():
    """The program asks the driver for device 5, and there is only one."""
    sys.exit(f"status {driver().cuDeviceGet(ctypes.byref(ctypes.c_int()), 5)}")


@cause("device.ordinal", "no device 5")
def bad_runtime_ordinal():
    """PyTorch asks for device 5. The CUDA runtime refuses that by itself."""
    import torch

    torch.ones(1, device="cuda:5")


@cause("context.none", "no current context")
def bad_thread_context():
    """A worker thread allocates through the driver without making the context current."""
    cuda, statuses = driver(), []
    cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)

    def allocate():
        statuses.append(cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1024)))

    worker = threading.Thread(target=allocate)
    worker.start()
    worker.join()
    sys.exit(f"status {statuses[0]}")


@cause("driver.status", "without timing")
def bad_event_time():
    """The time between two events is asked for, but they were made without timing."""
    import cupy

    events = [cupy.cuda.Event(disable_timing=True) for _ in range(2)]
    for event in events:
        event.record()
        event.synchronize()
    print(cupy.cuda.get_elapsed_time(*events))


@cause("driver.status", "not reached")
def bad_event_early():
    """The time between two events is asked for before the GPU has reached the second."""
    import cupy

    spin, array = raw_kernel("for (long end = clock64() + 500000000; clock64() < end;);")
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    start.record()
    spin((1,), (1,), (array,))
    end.record()
    print(cupy.cuda.get_elapsed_time(start, end))
