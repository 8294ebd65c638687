"""Faults whose true cause is easily left out of the suspects, or hidden behind an innocent launch."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

from .common import cause, driver, fault
from .step_faults import fall_behind

# `stray` spins for a moment, so that the host can get ahead of it, and then writes to address 8.
KERNELS = b"""
.version 7.0
.target sm_50
.address_size 64
.visible .entry harmless() { ret; }
.visible .entry stray() {
    .reg .u64 %end, %now; .reg .pred %early;
    mov.u64 %end, %clock64; add.u64 %end, %end, 200000000;
wait:
    mov.u64 %now, %clock64; setp.lt.u64 %early, %now, %end; @%early bra wait;
    mov.u64 %now, 8; st.global.u64 [%now], %end;
    ret;
}
"""


def made(create, *arguments):
    handle = c_void_p()
    assert create(byref(handle), *arguments) == 0
    return handle


def start():
    """The driver, with the primary context current, and the two kernels as handles that belong to no context."""
    cuda = driver()
    cuda.cuCtxSetCurrent(made(cuda.cuDevicePrimaryCtxRetain, 0))
    library = made(cuda.cuLibraryLoadData, KERNELS, None, None, 0, None, None, 0)
    return cuda, *(made(cuda.cuLibraryGetKernel, library, name) for name in (b"harmless", b"stray"))


def shape(stream):
    return 1, 1, 1, 1, 1, 1, 0, stream, None, None


@cause("context.dead")
def bad_suspect_other_context():
    """A kernel is launched on another context's stream, so a wait for the current context says nothing about it."""
    cuda, harmless, stray = start()
    other = made(cuda.cuCtxCreate_v2, 0, 0)
    stream = made(cuda.cuStreamCreate, 1)
    cuda.cuLaunchKernel(harmless, *shape(stream))
    cuda.cuCtxSynchronize()
    cuda.cuCtxPopCurrent_v2(byref(other))
    cuda.cuLaunchKernel(stray, *shape(stream))  # culprit
    assert cuda.cuCtxSynchronize() == 0
    cuda.cuLaunchKernel(harmless, *shape(None))
    sys.exit(cuda.cuStreamSynchronize(stream) != 0)


@fault("stray", own=True)
def bad_suspect_event_reused():
    """A new event gets the handle of one that was recorded behind the bad kernel. A wait for it returns at once."""
    cuda, harmless, stray = start()
    stream, events = made(cuda.cuStreamCreate, 1), [made(cuda.cuEventCreate, 0) for _ in range(64)]
    cuda.cuLaunchKernel(harmless, *shape(stream))
    cuda.cuCtxSynchronize()
    cuda.cuLaunchKernel(stray, *shape(stream))  # culprit
    old = events[::2]  # their neighbours live on, so malloc() cannot merge their memory into larger blocks
    for event in old:
        cuda.cuEventRecord(event, stream)
        cuda.cuEventDestroy_v2(event)
    fresh = {made(cuda.cuEventCreate, 0).value for _ in events}
    assert {cuda.cuEventSynchronize(event) for event in old if event.value in fresh} == {0}
    cuda.cuLaunchKernel(harmless, *shape(stream))
    sys.exit(cuda.cuCtxSynchronize() != 0)


@fault("embedding", assertion="index out of bounds")
def bad_suspect_inductor():
    """A kernel that torch.compile made gets a bad token, among many launches of the job's own Triton kernels."""
    import torch
    from kernels.rows import slide_rows, wipe_rows

    words, rows = torch.nn.Embedding(500, 256).cuda(), torch.randn(8, 64, 256, device="cuda")
    look_up, squash = torch.compile(lambda batch: words(batch).tanh()), torch.compile(lambda x: x.sin().softmax(-1))
    batches = torch.randint(500, (4, 8, 64), device="cuda")
    batches[3, 0, 5] = 500
    for batch in batches:
        fall_behind()
        slide_rows[(512,)](rows, rows, 256)
        wipe_rows[(512,)](rows, 256)
        slide_rows[(512,)](squash(rows), rows, 256)
        vectors = look_up(batch)  # culprit
        slide_rows[(512,)](vectors, rows, 256)
        wipe_rows[(512,)](rows, 256)
        slide_rows[(512,)](vectors, rows, 256)
        wipe_rows[(512,)](rows, 256)
        print(rows.mean().item())


@fault("follow_links", own=True)
def bad_suspect_module_load():
    """CuPy compiles and loads new kernels while the bad one is still queued."""
    import cupy

    follow = cupy.ElementwiseKernel("raw float32 table, int64 link", "float32 out", "out = table[link]", "follow_links")
    field, square = cupy.ones((256, 256), "f"), cupy.ones((16384, 16384), "f")
    good, bad = cupy.arange(4096), cupy.arange(4096) << 30
    for links, last in ((good, cupy.abs), (bad, cupy.arctan)):
        for _ in range(6):
            square @ square
        field = cupy.fft.irfft2(cupy.fft.rfft2(field))
        picked = follow(field, links)  # culprit
        print(last(picked).get()[0])


@cause("context.dead", "a kernel or a copy", "1 copy or fill")
def bad_suspect_fill():
    """A buffer is unmapped while a fill of it is still queued. The only kernel is innocent."""
    cuda, harmless, _ = start()
    size, on_device_0 = c_size_t(64 << 20), (ctypes.c_int * 8)(1, 0, 1, 0)
    address = made(cuda.cuMemAddressReserve, size, c_size_t(0), None, c_uint64(0))
    block = made(cuda.cuMemCreate, size, on_device_0, c_uint64(0))
    assert cuda.cuMemMap(address, size, c_size_t(0), block, c_uint64(0)) == 0
    assert cuda.cuMemSetAccess(address, size, (ctypes.c_int * 3)(1, 0, 3), c_size_t(1)) == 0
    stream = made(cuda.cuStreamCreate, 1)
    cuda.cuLaunchKernel(harmless, *shape(stream))
    cuda.cuLaunchHostFunc(stream, ctypes.CDLL(None).usleep, c_void_p(300_000))
    cuda.cuMemsetD8Async(address, 0, size, stream)
    cuda.cuMemUnmap(address, size)
    sys.exit(cuda.cuStreamSynchronize(stream) != 0)
