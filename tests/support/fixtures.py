"""The traces that the repository keeps: those of real GPU jobs in tests/fixtures, and the golden files."""

import functools
import gzip
import tarfile
from pathlib import Path

from support import build
from support.paths import TESTS

ARCHIVES = sorted((TESTS / "fixtures").glob("*.tar.xz"))


def _files_in(archive: Path) -> dict[str, bytes]:
    with tarfile.open(archive) as opened:
        streams = ((Path(member.name).name, opened.extractfile(member)) for member in opened)
        return {name: stream.read() for name, stream in streams if stream}


def _written(name: str, files: dict[str, bytes], source: Path) -> list[Path]:
    def fill(folder: Path) -> None:
        for file, content in files.items():
            (folder / file).write_bytes(content)

    return sorted(build.cached_folder(name, [source.read_bytes()], fill).iterdir())


@functools.cache
def real_traces() -> dict[str, Path]:
    """The packs of every archive in tests/fixtures, by their job's name. Do not change them: tests share them."""
    traces: dict[str, Path] = {}
    for archive in ARCHIVES:
        for path in _written("traces", _files_in(archive), archive):
            assert path.stem not in traces, f"{path.name} is in {archive.name} and in another archive"
            traces[path.stem] = path
    return traces


@functools.cache
def golden_traces() -> dict[str, Path]:
    """The files of tests/golden, uncompressed, by names such as `v1` and `v1-pack`."""
    paths = sorted((TESTS / "golden").glob("*.gpushim"))
    for packed in sorted((TESTS / "golden").glob("*.gpushim.gz")):
        paths += _written("golden", {packed.stem: gzip.decompress(packed.read_bytes())}, packed)
    return {path.stem: path for path in paths}
