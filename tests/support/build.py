"""Compiles test programs and libraries. Results are kept in the build folder, keyed by everything that made them."""

import fcntl
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from support.paths import BUILD, ROOT, TESTS

CC = shlex.split(os.environ.get("GPUSHIM_TEST_CC", "gcc"))
CXX = shlex.split(os.environ.get("GPUSHIM_TEST_CXX", "g++"))
FLAGS = ["-g", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{BUILD}", "-pthread"]
LINK_FLAGS = ["-ldl"]


def cached_folder(name: str, key: Sequence[object], fill: Callable[[Path], object]) -> Path:
    """Returns a folder that `fill` has filled, once for all test workers and runs."""
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    folder = BUILD / "test-cache" / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


@functools.cache
def _headers_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(TESTS.rglob("*.h")))).hexdigest()


def source_file(source: str | Path) -> Path:
    if isinstance(source, str) and "\n" in source:
        return cached_folder("source", [source], lambda folder: (folder / "job.c").write_text(source)) / "job.c"
    return TESTS / "programs" / source


def compile_to(name: str, sources: Sequence[Path], *flags: str | Path) -> Path:
    """Compiles and links `sources` into a file called `name`."""
    compiler = CXX if sources[0].suffix == ".cpp" else [*CC, "-std=gnu11"]
    command = [*compiler, *FLAGS, *map(str, sources), *map(str, flags), *LINK_FLAGS]

    def fill(folder: Path) -> None:
        result = subprocess.run([*command, "-o", folder / name], capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"{shlex.join(command)}\n{result.stderr}"

    return cached_folder(name, [command, _headers_digest(), *(path.read_bytes() for path in sources)], fill) / name


def program(source: str | Path, *flags: str | Path) -> Path:
    """Builds a program from a name in tests/programs, a path, or C text of several lines.

    A library's path among `flags` links it; see `link` for finding it again at run time.
    """
    path = source_file(source)
    return compile_to(path.stem, [path], *flags)


def plugin(source: str | Path, *flags: str | Path) -> Path:
    """As `program`, but builds a shared library."""
    path = source_file(source)
    return compile_to(f"lib{path.stem}.so", [path], "-shared", "-fPIC", *flags)


def link(*libraries: Path) -> list[str]:
    """Flags that link the libraries and put their folders on the RUNPATH."""
    return [flag for library in libraries for flag in (str(library), f"-Wl,-rpath,{library.parent}")]
