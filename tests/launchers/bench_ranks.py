"""Times `gpushim explain` on the traces of 1,024 ranks, read from disk: make bench-ranks

Each trace has the default size and a full ring. A few ranks really run, on the simulated machine, and the other
traces are copies of theirs. Exits with 1 if a target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import build, sim
from support.job import Job
from support.paths import GPUSHIM

RECORDED, CALLS = 8, 2_500_000
MOST_SECONDS, MOST_MIB = 30, 256


def record(job, count):
    program = build.program("steps.c", *build.link(sim.library("cudnn")))
    for rank in range(RECORDED):
        variables = {"RANK": rank, "SIM_FAULTS": "cudnnSetTensorNdDescriptorEx=3000"}
        job.run(program, f"flood={CALLS}", *["scores=524288"] * (rank % 2), env=variables)
    recorded = job.traces()
    for number in range(RECORDED, count):
        shutil.copy(recorded[number % RECORDED], job.trace_dir / f"copy-{number}.gpushim")
    os.sync()


def drop_from_page_cache(paths):
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def explain(paths):
    """Returns the seconds, the processor seconds, and the peak memory in MiB."""
    drop_from_page_cache(paths)
    start = time.monotonic()
    process = subprocess.Popen([GPUSHIM, "explain", *paths], stdout=subprocess.PIPE)
    assert b"cudnn.tensor.span" in process.stdout.read()
    _, _, usage = os.wait4(process.pid, 0)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=1024, help="each takes 16 MiB in TMPDIR")
    count = parser.parse_args().traces
    with tempfile.TemporaryDirectory() as folder:
        job = Job(Path(folder))
        record(job, count)
        for some in (count // 8, count):
            seconds, processor_seconds, mib = explain(job.traces()[:some])
            print(f"{some:6} traces: {seconds:5.1f} s ({processor_seconds:.1f} s of processor time), {mib:.0f} MiB")
    return seconds > MOST_SECONDS or mib > MOST_MIB


if __name__ == "__main__":
    sys.exit(main())
