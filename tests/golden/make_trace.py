"""usage: PYTHONPATH=tests python tests/golden/make_trace.py

Writes the golden trace and pack for this build's format version, unless they exist: they must never be made again.
The job runs in namespaces of its own, so that they hold no name or path of the machine.
"""

import gzip
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from robustness import forge
from support import sim
from support.paths import GPUSHIM, SHIM, TESTS

GOLDEN = TESTS / "golden"
MARKS = 10_000
SCRIPT = f"""
    hostname node1 && mount --bind "$1" /srv && cd /srv &&
    env -i LD_PRELOAD=/srv/libgpushim.so LD_LIBRARY_PATH=/srv/lib GPUSHIM_DIR=. GPUSHIM_SIZE=4M \
        SIM_ASSERTION='gather.cu:7: gather: block: [0,0,0], thread: [3,0,0] Assertion `row < rows` failed.' \
        CUDA_VISIBLE_DEVICES=0 SIM_HOLDERS=4242:neighbour:70000 /usr/bin/python3 -B job.py {MARKS}
"""


def record(folder):
    shutil.copytree(sim.folder(), folder / "lib", symlinks=True)
    for file in SHIM, GOLDEN / "job.py", sim.SOURCES / "simgpu.py":
        shutil.copy(file, folder)
    namespaces = ["unshare", "--user", "--map-root-user", "--mount", "--uts"]
    subprocess.run([*namespaces, "sh", "-c", SCRIPT, "sh", folder], check=False)
    [path] = folder.glob("*.gpushim")
    return path


def blank_out_the_kernel(path):
    trace = forge.Trace(path)
    for fact in os.uname().release, Path("/proc/sys/kernel/random/boot_id").read_text().strip():
        trace.data = trace.data.replace(fact.encode(), b"0" * len(fact))
    for number, (at, size) in enumerate(trace.entries(forge.ENVIRONMENT)):
        trace.write(at - 8, forge.checksum(number, trace.data[at : at + size]).to_bytes(8, "little"))
    trace.save(path)
    return bytes(trace.data)


with tempfile.TemporaryDirectory() as temporary:
    recorded = record(Path(temporary))
    data = blank_out_the_kernel(recorded)
    version = int.from_bytes(data[8:12], "little")
    with open(GOLDEN / f"v{version}.gpushim.gz", "xb") as output:
        output.write(gzip.compress(data, mtime=0))
    twin = shutil.copy(recorded, Path(temporary, "twin.gpushim"))
    pack = [GPUSHIM, "pack", "--no-redact", "--output", GOLDEN / f"v{version}-pack.gpushim", recorded, twin]
    subprocess.run(pack, check=True)
