"""Faults in kernels that a job brings itself, through JAX, CuPy, Numba or nvcc."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

from .common import fault
from .step_faults import encoder, fall_behind

KERNELS = Path(__file__).parents[1] / "kernels"


def compiled(source, *flags):
    output = Path(tempfile.mkdtemp(), Path(source).stem)
    subprocess.check_call(["nvcc", "-arch=native", "-lineinfo", KERNELS / source, "-o", output, *flags])
    return output


@fault("gather_experts", own=True, source="table[row")
def bad_own_extension():
    """A C++ extension is given an expert's number that lies far past its table."""
    import torch

    route = ctypes.CDLL(compiled("extension.cu", "-shared", "-Xcompiler=-fPIC")).route
    body, inputs = encoder(4), torch.randn(8, 64, 256, device="cuda")
    for expert in (0, 3, 1 << 32):
        fall_behind()
        hidden, experts = body(inputs), torch.full((512,), expert, device="cuda")
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (hidden, experts, inputs)]
        route(*pointers, 512, 256)  # culprit
        print(body(inputs).mean().item())


@fault("smooth", own=True, source="cells[threadIdx.x] =")
def bad_own_program():
    """A program with no Python launches a kernel on a misaligned pointer. Its culprit is marked in stencil.cu."""
    program = compiled("stencil.cu", "-g")
    os.execv(program, [program])


@fault("follow_links", own=True)
def bad_own_cupy():
    """An element-wise CuPy kernel follows a bad link, between FFTs and products."""
    import cupy

    follow = cupy.ElementwiseKernel("raw float32 table, int64 link", "float32 out", "out = table[link]", "follow_links")
    field = cupy.ones((256, 256), "f")
    for stride in (1, 2, 1 << 30):
        field = cupy.fft.irfft2(cupy.fft.rfft2(field @ field / 256))
        picked = follow(field, cupy.arange(4096) * stride)  # culprit
        print(float((field * picked.mean()).sum()))


@fault("deposit", own=True, source="grid[cells[particle]]")
def bad_own_numba():
    """A Numba kernel adds a particle to a cell far outside its grid."""
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda still names it, and NumPy 2.5 has dropped it
    from numba import cuda

    @cuda.jit
    def drift(cells, speed):
        cells[cuda.grid(1)] += speed

    @cuda.jit(lineinfo=True)
    def deposit(grid, cells):
        particle = cuda.grid(1)
        grid[cells[particle]] += 1

    grid, cells = cuda.to_device(numpy.zeros(4096, "f")), cuda.to_device(numpy.arange(1024))
    for speed in (1, 2, 1 << 36):
        drift[8, 128](cells, speed)
        deposit[8, 128](grid, cells)  # culprit
        drift[8, 128](cells, 0)
        print(grid.copy_to_host().sum())


@fault("fetch_rows", own=True)
def bad_own_pallas():
    """A Pallas kernel in a jitted JAX step reads a row that lies far past its table."""
    import jax
    import jax.numpy as jnp
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    def fetch_rows(table, row, out):
        out[...] = table[row[0], :]

    shape, backend = jax.ShapeDtypeStruct((256,), jnp.float32), triton.CompilerParams()
    fetch = pallas.pallas_call(fetch_rows, out_shape=shape, compiler_params=backend, name="fetch_rows")

    @jax.jit
    def step(table, row):
        hidden = jnp.tanh(table @ table)
        return jax.nn.softmax(hidden @ fetch(hidden, row)).max()

    table = jnp.ones((256, 256))
    for row in (0, 5, 8_000_000):
        best = step(table, jnp.array([row]))  # culprit
        print(float(best))
