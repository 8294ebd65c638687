"""A training job that takes orders: `python3 -m bench.worker MODEL`, then one line for each answer.

`time N` runs N steps and answers with the milliseconds of one. `sample N LIBRARY` runs them under sampler.c, and
answers with the microseconds of a step that were spent inside the shim, by offset in its file.
"""

import collections
import ctypes
import json
import os
import sys
import time
from pathlib import Path

import torch

from gpu import jobs

SAMPLE_PERIOD_US = 293


def run_steps(step, count):
    began = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) * 1e3 / count


def shim_addresses():
    spans = [
        line.split()[0].split("-") for line in Path("/proc/self/maps").read_text().splitlines() if "libgpushim" in line
    ]
    return range(int(spans[0][0], 16), int(spans[-1][1], 16))


def sample_steps(step, count, library):
    sampler, addresses = ctypes.CDLL(library), ctypes.POINTER(ctypes.c_uint64)()
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) == os.getpid() or "autograd" in (task / "comm").read_text():
            assert sampler.sampler_watch(int(task.name), ctypes.c_long(SAMPLE_PERIOD_US * 1000)) == 0
    run_steps(step, count)
    taken, shim = sampler.sampler_stop(ctypes.byref(addresses)), shim_addresses()
    hits = collections.Counter(address - shim.start for address in addresses[:taken] if address in shim)
    return {offset: samples * SAMPLE_PERIOD_US / count for offset, samples in hits.items()}


def main():
    step = {"resnet": jobs.resnet_step, "transformer": jobs.transformer_step}[sys.argv[1]]()
    for order, count, *rest in map(str.split, sys.stdin):
        answer = run_steps(step, int(count)) if order == "time" else sample_steps(step, int(count), *rest)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
