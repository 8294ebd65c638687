"""Finds real libraries, headers and interpreters: those of scripts/setup, else the system's.

Each function skips the calling test, with the reason, when there is none.
"""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

import pytest

from support.paths import DEPS

PYTHON_VERSIONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t")


def _first(candidates: Iterable[Path], what: str) -> Path:
    for path in candidates:
        return path
    pytest.skip(f"{what} is not installed; scripts/setup installs it or says why it cannot")


def downloaded(group: str, pattern: str) -> list[Path]:
    """The files that match `pattern` in the folder of a set-up group, if its download is complete."""
    return sorted((DEPS / group).glob(pattern)) if (DEPS / group / ".installed").exists() else []


@functools.cache
def _loader_cache() -> str:
    ldconfig = shutil.which("ldconfig") or "/sbin/ldconfig"
    return subprocess.run([ldconfig, "-p"], capture_output=True, text=True, check=False).stdout


def _system_libraries(soname: str) -> list[Path]:
    if os.environ.get("GPUSHIM_TEST_RUNNER"):  # they are for another processor
        return []
    on_path = [Path(folder, soname) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    cached = map(Path, re.findall(rf"^\s+{re.escape(soname)} .*=> (.*)$", _loader_cache(), re.MULTILINE))
    return [path for path in (*on_path, *cached) if path.exists()]


def has_system_library(soname: str) -> bool:
    return bool(_system_libraries(soname))


def system_library(soname: str) -> Path:
    return _first(_system_libraries(soname), soname)


def _wheel_library(group: str, soname: str) -> Path:
    return _first([*downloaded(group, f"nvidia/*/lib/{soname}"), *_system_libraries(soname)], soname)


def newest(group: str, soname: str) -> Path:
    """A library of `cudnn`, `cublas` or `cuda`, in the newest release that the rules have been held against."""
    return _first(downloaded(f"{group}-newest", f"nvidia/*/lib/{soname}"), f"The newest {soname}")


def runtime(major: int) -> Path:
    """libcudart.so.11.0, .12 or .13."""
    return _wheel_library(f"cuda{major}", "libcudart.so.11.0" if major == 11 else f"libcudart.so.{major}")


def compiler(soname: str) -> Path:
    """libnvrtc.so.13 or libnvJitLink.so.13."""
    return _wheel_library("compilers13", soname)


def cudnn(major: int) -> Path:
    """libcudnn.so.8 or .9. It finds its sub-libraries by itself."""
    return _wheel_library(f"cudnn{major}", f"libcudnn.so.{major}")


def cublas(major: int) -> Path:
    """libcublas.so.11, .12 or .13."""
    return _wheel_library(f"cublas{major}", f"libcublas.so.{major}")


def cublas_lt(major: int) -> Path:
    return _wheel_library(f"cublas{major}", f"libcublasLt.so.{major}")


def driver() -> Path:
    """A real libcuda.so.1. With no GPU its cuInit fails."""
    return _first(downloaded("driver", "cuda-compat/libcuda.so.1"), "The CUDA compatibility driver")


def headers(product: str, major: int) -> Path:
    """The include folder of `cuda` 12 or 13, `cudnn` 8 or 9, or `cublas` 11 to 13."""
    name, macro = {
        "cuda": ("cuda.h", "CUDA_VERSION"),
        "cudnn": ("cudnn_version.h", "CUDNN_MAJOR"),
        "cublas": ("cublas_api.h", "CUBLAS_VER_MAJOR"),
    }[product]
    system = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include"), Path("/usr/include")]
    system += Path("/usr/include").glob("*-linux-gnu")
    candidates = [*downloaded(f"{product}{major}", f"nvidia/*/include/{name}"), *(folder / name for folder in system)]
    matching = (path for path in candidates if path.exists() and f"define {macro} {major}" in path.read_text())
    return _first(matching, f"{name} of version {major}").parent


def julia() -> Path:
    return _first(downloaded("julia", "bin/julia"), "Julia")


def python(version: str) -> Path:
    """One of PYTHON_VERSIONS."""
    return _first(downloaded(f"python{version}", f"bin/python{version}"), f"Python {version}")
