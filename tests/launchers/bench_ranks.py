"""Times `gpushim explain` on the traces of 1,024 ranks, read from disk: make bench-ranks

Every rank really runs, on the simulated machine, and has three communicators. One of them differs in its last
collective. Exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import build, sim
from support.job import Job
from support.paths import GPUSHIM

MOST_SECONDS, MOST_MIB = 30, 256
RANK = """
    #include <stdlib.h>
    struct id { int words[32]; };
    int ncclCommInitRank(void **, int, struct id, int), ncclAllReduce(void *, void *, long, int, int, void *, void *);
    int ncclSend(void *, long, int, int, void *, void *), ncclRecv(void *, long, int, int, void *, void *);
    int main(void) {
        int rank = atoi(getenv("RANK")), size = atoi(getenv("WORLD_SIZE"));
        void *world, *node, *column;
        ncclCommInitRank(&world, size, (struct id){{1}}, rank);
        ncclCommInitRank(&node, 8, (struct id){{2, rank / 8}}, rank % 8);
        ncclCommInitRank(&column, size / 8, (struct id){{3, rank % 8}}, rank / 8);
        for (int step = 0; step < 20000; step++) {
            ncclAllReduce(0, 0, random(), 7, 0, step % 2 ? world : column, 0);
            ncclSend(0, step, 7, (rank + 1) % 8, node, 0);
            ncclRecv(0, step, 7, (rank + 7) % 8, node, 0);
        }
        return ncclAllReduce(0, 0, 1 + (rank == 5), 7, 0, world, 0);
    }
"""


def record(job, count):
    program = build.program(RANK, *build.link(sim.library("nccl", "2.28.9")))
    for rank in range(count):
        job.run(program, env={"RANK": rank, "WORLD_SIZE": count, "TORCHELASTIC_RUN_ID": "bench"})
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
    assert b"differs on rank 5" in process.stdout.read()
    _, _, usage = os.wait4(process.pid, 0)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=1024, help="a multiple of 8; each takes about 2 MiB in TMPDIR")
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
