"""Jobs that get the wrong copy of a library."""

import os
import subprocess
import tempfile
from pathlib import Path

from .common import cause, run_other_job


@cause("library.shadowed", "LD_PRELOAD")
def bad_old_cudnn():
    """The system's older cuDNN shadows the one that PyTorch comes with, and no call fails."""
    listed = subprocess.run(["ldconfig", "-p"], capture_output=True, text=True, check=True).stdout.splitlines()
    system_copy = next(line.split()[-1] for line in listed if "libcudnn.so.9" in line)
    run_other_job("ok_lstm", LD_PRELOAD=f"{os.environ.get('LD_PRELOAD', '')} {system_copy}")


@cause("driver.stub", "stubs")
def bad_stub_driver():
    """The toolkit's stub libcuda is first on LD_LIBRARY_PATH."""
    folder = Path(tempfile.mkdtemp(), "stubs")
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(next(Path("/usr/local").glob("cuda*/**/stubs/libcuda.so")))
    run_other_job("ok_lstm", LD_LIBRARY_PATH=f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}")


def shared_library(name, source, *flags):
    path = Path(tempfile.mkdtemp(), name)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", path, "-x", "c", "-", "-x", "none", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@cause("library.unloaded", "libcudart.so.11.0", "not found")
def bad_extension_runtime():
    """An extension was built for CUDA 11, whose runtime is not installed. nnabla#1063"""
    runtime = shared_library("libcudart.so.11.0", "int cudaFree(void *p) { return 0; }")
    extension = shared_library("ops.so", "int cudaFree(void *); int run(void) { return cudaFree(0); }", runtime)
    runtime.unlink()
    import torch

    torch.ops.load_library(extension)


@cause("library.unloaded", "nvJitLink", "lacks")
def bad_old_linker():
    """An older nvJitLink was loaded first, and lacks what PyTorch's cuSPARSE needs. pytorch#134929"""
    old = shared_library("libnvJitLink.so.13", "int nvJitLinkVersion(void) { return 1; }", "-Wl,--default-symver")
    run_other_job("ok_linear_algebra", LD_PRELOAD=f"{os.environ.get('LD_PRELOAD', '')} {old}")
