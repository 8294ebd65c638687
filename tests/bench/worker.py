"""A training job that takes orders: `python3 -m bench.worker MODEL`, then one line for each answer.

`time N` runs N steps and answers with the milliseconds of one. `sample N LIBRARY` runs them under sampler.c, and
answers with the share of their time that was spent inside the shim, by offset in its file. `pairs N OFFSET` times N
pairs of turns, with and without the wrappers, given the offset of the shim's slots.
"""

import collections
import ctypes
import json
import os
import random
import sys
import time
from pathlib import Path

import torch

from gpu import jobs

SAMPLE_PERIOD_US = 293
SLOT_COUNT, SLOT_WORDS = 8192, 8  # as in shim/slots.h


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
    microseconds = run_steps(step, count) * 1e3 * count
    taken, shim = sampler.sampler_stop(ctypes.byref(addresses)), shim_addresses()
    hits = collections.Counter(address - shim.start for address in addresses[:taken] if address in shim)
    return {offset: samples * SAMPLE_PERIOD_US / microseconds for offset, samples in hits.items()}


def time_pairs(step, count, offset):
    """On x86-64 a thunk jumps to its slot's second word. Copying the first word there leaves only that jump."""
    words = (ctypes.c_uint64 * (SLOT_COUNT * SLOT_WORDS)).from_address(shim_addresses().start + int(offset))
    entries = {"bypassed": words[0::SLOT_WORDS], "wrapped": words[1::SLOT_WORDS]}
    times = {name: [] for name in entries}
    for _ in range(count):
        for name in random.sample(list(entries), 2):
            words[1::SLOT_WORDS] = entries[name]
            run_steps(step, 1)
            times[name].append(run_steps(step, 4))
    words[1::SLOT_WORDS] = entries["wrapped"]
    return times


def main():
    step = {"resnet": jobs.resnet_step, "transformer": jobs.transformer_step}[sys.argv[1]]()
    orders = {"time": run_steps, "sample": sample_steps, "pairs": time_pairs}
    for order, count, *rest in map(str.split, sys.stdin):
        print(json.dumps(orders[order](step, int(count), *rest)), flush=True)


if __name__ == "__main__":
    main()
