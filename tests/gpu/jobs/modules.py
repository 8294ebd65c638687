"""Jobs whose GPU code cannot be loaded."""

import subprocess
import sys
import tempfile
from pathlib import Path

from .common import cause


def compiled_module(arch, form="cubin"):
    source = Path(tempfile.mkdtemp(), "k.cu")
    source.write_text('extern "C" __global__ void k() {}')
    output = source.with_suffix(f".{form}")
    subprocess.run(["nvcc", f"-{form}", f"-arch=sm_{arch}", source, "-o", output], check=True)
    return output


def load_kernel(path, name):
    import cupy

    return cupy.RawModule(path=str(path)).get_function(name)


@cause("module.architecture", "sm_80", "9.0")
def bad_no_image():
    """The cubin is for sm_80, and the GPU is newer."""
    load_kernel(compiled_module(80), "k")


@cause("module.missing-symbol", "shift_right")
def bad_no_symbol():
    """The module has no kernel named shift_right."""
    load_kernel(compiled_module(90), "shift_right")


@cause("module.ptx-version", "9.9")
def bad_new_ptx():
    """The PTX says version 9.9, which is newer than the driver."""
    ptx = compiled_module(90, "ptx")
    lines = [".version 9.9" if line.startswith(".version") else line for line in ptx.read_text().splitlines()]
    ptx.write_text("\n".join(lines))
    load_kernel(ptx, "k")


@cause("module.architecture", "old_kernel", "sm_80")
def bad_extension_arch():
    """A CUDA C++ program holds machine code for sm_80 alone."""
    source = Path(tempfile.mkdtemp(), "old.cu")
    source.write_text(
        "__global__ void old_kernel() {}\nint main() { old_kernel<<<1, 1>>>(); return cudaGetLastError() != 0; }\n"
    )
    subprocess.run(["nvcc", "-gencode=arch=compute_80,code=sm_80", source, "-o", source.with_suffix("")], check=True)
    sys.exit(subprocess.run([source.with_suffix("")], check=False).returncode)
