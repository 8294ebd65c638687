"""Fills the wheel with what `make install` installs, so that pip puts it below the environment's prefix.

`make dist` has built that tree already, and names it in GPUSHIM_WHEEL_TREE. Otherwise it is built here.
"""

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface  # type: ignore[import-not-found]

PACKAGES = {"zstd": "libzstd-dev", "jansson": "libjansson-dev", "uthash": "uthash-dev"}
PROBE = "#include <zstd.h>\n#include <jansson.h>\n#include <uthash.h>\nint main(void) { return 0; }\n"


def has_libraries(compiler: list[str], folder: Path) -> bool:
    flags = shlex.split(f"{os.environ.get('CPPFLAGS', '')} {os.environ.get('LDFLAGS', '')}")
    libraries = [os.environ.get(f"{name.upper()}_LIB", f"-l:lib{name}.a") for name in ("zstd", "jansson")]
    command = [*compiler, *flags, "-x", "c", "-", "-x", "none", *libraries, "-o", str(folder / "probe")]
    return subprocess.run(command, input=PROBE, text=True, capture_output=True, check=False).returncode == 0


def borrow_libraries(root: Path, folder: Path) -> list[str]:
    """Unpacks the distribution's packages into `folder`, which needs no root, and returns the settings for make."""
    advice = (
        f"gpushim is built with static zstd and Jansson, and uthash (on Debian: {' '.join(PACKAGES.values())}). "
        "Install those, or install the wheel that `make dist` writes on another machine."
    )
    if not shutil.which("apt-get"):
        raise SystemExit(advice)
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    if subprocess.call([root / "packaging/unpack-debs", folder, architecture, *PACKAGES.values()]) != 0:
        raise SystemExit(advice)
    zstd, jansson = (next(folder.glob(f"usr/lib/*/lib{name}.a")) for name in ("zstd", "jansson"))
    return [f"CPPFLAGS=-idirafter {folder}/usr/include", f"ZSTD_LIB={zstd}", f"JANSSON_LIB={jansson}"]


def build_tree(root: Path, folder: Path) -> Path:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    if not shutil.which(compiler[0]) or not shutil.which("make"):
        raise SystemExit(
            "Building gpushim needs make and a C compiler. The wheel that `make dist` writes needs neither."
        )
    settings = [] if has_libraries(compiler, folder) else borrow_libraries(root, folder / "libraries")
    # A newer compiler's new warnings must not stop an install.
    settings += [f"CFLAGS={os.environ.get('CFLAGS', '-O2')} -Wno-error", f"BUILD={folder}/build"]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    subprocess.run(
        ["make", "--silent", jobs, "install", *settings, "PREFIX=", f"DESTDIR={folder}/tree"], cwd=root, check=True
    )
    return folder / "tree"


class InstallTree(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, _version: str, build_data: dict[str, Any]) -> None:
        if platform.system() != "Linux":
            raise SystemExit("gpushim runs only on Linux.")
        self.folder = tempfile.TemporaryDirectory()
        tree = Path(os.environ.get("GPUSHIM_WHEEL_TREE") or build_tree(Path(self.root), Path(self.folder.name)))
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + os.environ.get("GPUSHIM_WHEEL_PLATFORM", f"linux_{platform.machine()}")
        build_data["shared_scripts"] = {str(tree / "bin/gpushim"): "gpushim"}
        files = [path for path in sorted((tree / "share").rglob("*")) if path.is_file()]
        build_data["shared_data"] = {str(path): str(path.relative_to(tree)) for path in files}
        # `pip install --target` drops what a wheel puts in lib.
        build_data["shared_data"][str(tree / "lib/libgpushim.so")] = "libexec/libgpushim.so"
