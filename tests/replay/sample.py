"""Replays failing rows of tests/measured on a real GPU, and prints the rates that docs/figures.md quotes.

usage: PYTHONPATH=tests:tests/sim python3 -m replay.sample [COUNT [SEED]]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from measured import rows
from support.paths import GPUSHIM, SHIM, TESTS

TABLES = ("gemm-shapes", "gemm-types", "lt-matmul")
ROWS_IN_A_JOB = 25
JOBS_AT_ONCE = 4
JOB = """
import sys
from measured.machine import Machine
from measured.rows import Gemm, Matmul
machine = Machine()
for line in sys.stdin:
    machine.make(eval(line))
"""


@dataclass(frozen=True)
class Result:
    row: rows.Row
    status: int
    replay: dict

    @property
    def fails_again(self):
        return self.replay["reproduced"] is True and self.replay["status"] == self.status


def failing_rows(count, seed):
    """A uniform sample of the different failing rows, each with the status of its failing call.

    Rows with a negative batch are left out: they may hang a GPU, so neither a job nor replay may send them.
    """
    failing = {row: outcome for name in TABLES for row, outcome in rows.load(name) if outcome.failed}
    chosen = random.Random(seed).sample([row for row in failing if getattr(row, "batch", 1) >= 0], count)
    return [(row, failing[row].status or failing[row].matmul_status or 0) for row in chosen]


def replay_job(batch):
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"PYTHONPATH": f"{TESTS}:{TESTS / 'sim'}", "GPUSHIM_DIR": folder, "LD_PRELOAD": str(SHIM)}
        script = "\n".join(repr(row) for row, _ in batch)
        job = subprocess.run(
            [sys.executable, "-c", JOB], input=script, env=env, text=True, capture_output=True, check=False
        )
        assert job.returncode == 0, job.stderr
        command = [GPUSHIM, "replay", "--json", "--all", "--recorded-libs", "--memory", "2G", folder]
        lines = subprocess.run(command, text=True, capture_output=True, check=True).stdout.splitlines()
    replays = [replay for replay in map(json.loads, lines) if replay["call"]["function"].startswith("cublas")]
    replays.sort(key=lambda replay: replay["call"]["time_ns"])
    return [Result(*entry, replay) for entry, replay in zip(batch, replays, strict=True)]


def replay_sample(count=200, seed=1):
    chosen = failing_rows(count, seed)
    batches = [chosen[first : first + ROWS_IN_A_JOB] for first in range(0, count, ROWS_IN_A_JOB)]
    with ThreadPoolExecutor(JOBS_AT_ONCE) as pool:
        return [result for results in pool.map(replay_job, batches) for result in results]


def report(results):
    fixes = [result.replay["fix"] for result in results if result.replay["fix"]]
    searches = [result.replay["search"] for result in results if "search" in result.replay]
    lines = [f"{len(results)} rows on {results[0].replay['device']}"]
    lines += [f"{sum(result.fails_again for result in results)} fail again, and {len(fixes)} get a tested fix"]
    lines += [f"  {count:4} {kinds}" for kinds, count in Counter(" + ".join(f["kinds"]) for f in fixes).most_common()]
    for key in ("seconds", "attempts"):
        values = [search[key] for search in searches]
        lines += [f"{key}: median {statistics.median(values):.3g}, most {max(values):.3g}"]
    missed = [result for result in results if not (result.fails_again and result.replay["fix"])]
    return "\n".join(lines + [f"{result.row}: {result.replay['summary']}" for result in missed])


if __name__ == "__main__":
    print(report(replay_sample(*map(int, sys.argv[1:]))))
