"""Jobs whose kernel launch is refused."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

from .common import cause, driver, pointer, raw_kernel


@cause("driver.tensor-map", "200", "16")
def bad_tensor_map():
    """The rows of a tensor map are 200 bytes apart, which is no multiple of 16."""
    import cupy

    array, sizes, two = cupy.ones((100, 100), "e"), ctypes.c_uint64 * 2, ctypes.c_uint * 2
    room = ctypes.create_string_buffer(256)
    aligned = ctypes.c_void_p(-(-ctypes.addressof(room) // 64) * 64)
    shape = sizes(100, 100), sizes(200), two(8, 8), two(1, 1)
    sys.exit(f"status {driver().cuTensorMapEncodeTiled(aligned, 6, 2, pointer(array), *shape, 0, 0, 0, 0)}")


@cause("launch.shared-memory-opt-in", "300,000")
def bad_opt_in():
    """The kernel opts in to 300,000 bytes of shared memory, which no GPU has."""
    raw_kernel()[0].max_dynamic_shared_size_bytes = 300_000


@cause("launch.cooperative", "1,000,000")
def bad_cooperative():
    """A cooperative launch has more blocks than can be resident."""
    scatter, array = raw_kernel()
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(address := pointer(array)))
    function = ctypes.c_void_p(scatter.kernel.ptr)
    sys.exit(
        f"status {driver().cuLaunchCooperativeKernel(function, 10**6, 1, 1, 256, 1, 1, 0, None, arguments)} {address}"
    )


@cause("launch.block", "2,048", "1,024")
def bad_block():
    """The block has 2,048 threads, and the limit is 1,024."""
    scatter, array = raw_kernel()
    scatter((1,), (64, 32), (array,))


@cause("launch.grid", "70,000", "65,535")
def bad_grid():
    """The grid is 70,000 blocks along y, and the limit is 65,535."""
    scatter, array = raw_kernel()
    scatter((1, 70000), (32,), (array,))


@cause("launch.shared-memory", "100,000", "49,152")
def bad_shared_memory():
    """The kernel asks for 100,000 bytes of shared memory without opting in."""
    scatter, array = raw_kernel()
    scatter((1,), (32,), (array,), shared_mem=100_000)


@cause("launch.kernel-limit", "256", "128")
def bad_launch_bounds():
    """The kernel was compiled for blocks of 128 threads, and gets 256."""
    scatter, array = raw_kernel(qualifier="__launch_bounds__(128)")
    scatter((1,), (256,), (array,))


@cause("launch.empty", "fill")
def bad_runtime_launch():
    """A CUDA C++ program launches an empty grid, having rounded its number of blocks down."""
    source = Path(tempfile.mkdtemp(), "fill.cu")
    source.write_text(
        "__global__ void fill(float *p) {}\n"
        "int main() { int n = 100; fill<<<n / 256, 256>>>(0); return cudaGetLastError() != cudaSuccess; }\n"
    )
    subprocess.run(["nvcc", "-g", "-arch=native", source, "-o", source.with_suffix("")], check=True)
    sys.exit(subprocess.run([source.with_suffix("")], check=False).returncode)
