"""Jobs that run out of the GPU's memory, or misuse a block of it."""

import ctypes
import os
import sys

from .common import cause, driver, needs_whole_gpu, run_other_job


def take_all_memory():
    import torch

    blocks = []
    for power in range(34, 19, -1):
        try:
            while True:
                blocks.append(torch.empty(2**power, dtype=torch.uint8, device="cuda"))
        except torch.OutOfMemoryError:
            continue
    return blocks


@needs_whole_gpu
def ok_cache_freed():
    """An allocation fails until PyTorch has emptied its cache."""
    import torch

    free_bytes = torch.cuda.mem_get_info()[0]
    for share in (0.6, 0.7):
        torch.empty(int(free_bytes * share), dtype=torch.uint8, device="cuda")


@cause("memory.device", "cudnnCreate", "libc10_cuda.so")
@needs_whole_gpu
def bad_oom_cudnn():
    """The GPU is full, so cudnnCreate cannot make its stream."""
    import torch

    convolution, images = torch.nn.Conv2d(3, 8, 3).cuda(), torch.ones(1, 3, 8, 8, device="cuda")
    blocks = take_all_memory()
    print(convolution(images).sum(), len(blocks))


@cause("memory.device", "another process")
@needs_whole_gpu
def bad_oom_jax():
    """Another process has taken the GPU's memory, so JAX gets no context."""
    import torch

    torch.ones(1, device="cuda")
    blocks = take_all_memory()
    blocks.pop()
    run_other_job("ok_jax", JAX_PLATFORMS="cuda")


@cause("memory.device", "3.6 TiB")
def bad_broadcast():
    """An unintended broadcast asks for more memory than the GPU has."""
    import torch

    column = torch.ones(1_000_000, 1, device="cuda")
    print((column - column.T).sum())


@cause("pointer.stale", "freed")
def bad_double_free():
    """The same block is freed twice."""
    import cupy

    block = cupy.cuda.runtime.malloc(1 << 22)
    cupy.cuda.runtime.free(block)
    cupy.cuda.runtime.free(block)


@cause("pointer.overrun", "67,108,864", "4,194,304")
def bad_copy_overrun():
    """A copy of 64 MiB goes into a block of 4 MiB."""
    import cupy

    source = ctypes.create_string_buffer(1 << 26)
    cupy.cuda.runtime.memcpy(cupy.cuda.runtime.malloc(1 << 22), ctypes.addressof(source), 1 << 26, 1)


@cause("driver.message", "Pitch")
def bad_pitch():
    """The rows of a 2D copy are wider than their pitch."""
    import cupy

    block = cupy.cuda.runtime.malloc(1 << 20)
    cuda, fields = driver(), (ctypes.c_uint64 * 16)(0, 0, 2, 0, block, 0, 64, 0, 0, 2, 0, block + 4096, 0, 64, 128, 4)
    sys.exit(f"status {cuda.cuMemcpy2D_v2(fields)}")


@cause("pointer.inside", "512 bytes")
def bad_inner_free():
    """A pointer into the middle of a block is freed."""
    import cupy

    cupy.cuda.runtime.free(cupy.cuda.runtime.malloc(1 << 22) + 512)


@cause("memory.device", "cuMemAlloc")
def bad_negative_size():
    """A size overflowed 32 bits, and became negative."""
    cuda = driver()
    cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)
    sys.exit(f"status {cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_int64(-1_294_967_296))}")


@cause("memory.device", "4 TiB")
def bad_backward_oom():
    """The backward pass runs out of memory, on autograd's own thread."""
    import torch

    weights = torch.ones(1, 2**20, device="cuda", requires_grad=True)
    weights.expand(2**20, -1)[0].sum().backward()


@cause("memory.device", "1 TiB")
def bad_jax_oom():
    """JAX is asked for more memory than the GPU has."""
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
    import jax.numpy as jnp

    print(jnp.ones((2**19, 2**19)).sum())
