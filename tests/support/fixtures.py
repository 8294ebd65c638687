"""The traces that the repository keeps: those of real GPU jobs, and the golden files."""

import functools
import gzip
import lzma
import tarfile
from pathlib import Path

from support import build
from support.paths import TESTS

FIXTURES = TESTS / "fixtures"


def _unpack(source: Path, folder: Path) -> None:
    if source.name.endswith(".tar.xz"):
        with tarfile.open(source) as archive:
            for member in archive:
                if stream := archive.extractfile(member):
                    (folder / Path(member.name).name).write_bytes(stream.read())
    else:
        decompress = gzip.decompress if source.suffix == ".gz" else lzma.decompress
        (folder / source.stem).write_bytes(decompress(source.read_bytes()))


def _unpacked(source: Path) -> list[Path]:
    key = [source.name, source.read_bytes()]
    return sorted(build.cached_folder("traces", key, functools.partial(_unpack, source)).iterdir())


@functools.cache
def real_traces() -> dict[str, Path]:
    """The packs of tests/fixtures, by `SET/JOB`. Do not change them: tests share them.

    Each is the file `SET/JOB.gpushim.xz`, or `JOB.gpushim` in the archive `SET.tar.xz`.
    """
    sets = {path: path.name.removesuffix(".tar.xz") for path in FIXTURES.glob("*.tar.xz")}
    sets |= {path: path.parent.name for path in FIXTURES.rglob("*.gpushim.xz")}
    return {f"{sets[file]}/{path.stem}": path for file in sorted(sets) for path in _unpacked(file)}


@functools.cache
def gpu_dumps() -> dict[str, Path]:
    """The core dumps of tests/fixtures/dumps, which trim_dump.py has cut from real ones."""
    return {packed.stem: _unpacked(packed)[0] for packed in sorted((FIXTURES / "dumps").glob("*.xz"))}


@functools.cache
def golden_traces() -> dict[str, Path]:
    """The files of tests/golden, uncompressed, by names such as `v1` and `v1-pack`."""
    paths = sorted((TESTS / "golden").glob("*.gpushim"))
    for packed in sorted((TESTS / "golden").glob("*.gpushim.gz")):
        paths += _unpacked(packed)
    return {path.stem: path for path in paths}
