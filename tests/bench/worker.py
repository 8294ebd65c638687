"""A training job that takes orders: `python3 -m bench.worker MODEL`, then one line for each answer.

`time N` runs N steps and answers with the milliseconds of one. `sample N LIBRARY` runs them under sampler.c, and
answers with the share of their time that was spent inside the shim, by offset in its file. `prepare 0 LIBRARY SLOTS
THUNKS` loads bypass.c, given two offsets in the shim. After that, `compare N WAY...` runs N steps in each of the WAYS,
shuffled step by step, and answers with the milliseconds of each step, by way.
"""

import collections
import ctypes
import json
import os
import random
import sys
import time
from pathlib import Path

from gpu.jobs import healthy

MODELS = {
    "resnet": healthy.resnet_step,
    "transformer": healthy.transformer_step,
    "llama": healthy.decoding_step,
    "gpu-bound": healthy.wide_step,
    "jax": healthy.jax_gradient,
}
SAMPLE_PERIOD_US = 293
# Whether these are wrapped: counted functions, logged or followed ones, and those of the launch log.
WAYS = {
    "bare": (False, False, False),
    "quiet": (True, False, False),
    "shim": (True, True, True),
    "launches": (False, False, True),
}
WITHOUT_SITES = "-sites"  # after the name of a way


def run_steps(step, count):
    began = time.perf_counter()
    for _ in range(count):
        step()
    if "torch" in sys.modules:  # a JAX step waits by itself
        sys.modules["torch"].cuda.synchronize()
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


class Bypass:
    def prepare(self, _step, _count, library, *offsets):
        self.library = ctypes.CDLL(library)
        return self.library.bypass_prepare(*(ctypes.c_void_p(shim_addresses().start + int(at)) for at in offsets))

    def take(self, way, switches_sites):
        self.library.bypass_set(*WAYS[way.removesuffix(WITHOUT_SITES)])
        if switches_sites:  # an older peer's library cannot
            self.library.bypass_sites(not way.endswith(WITHOUT_SITES))

    def compare(self, step, count, *ways):
        times = {way: [] for way in ways}
        switches_sites = any(way.endswith(WITHOUT_SITES) for way in ways)
        for _ in range(count):
            for way in random.sample(ways, len(ways)):
                self.take(way, switches_sites)
                times[way].append(run_steps(step, 1))
        self.take("shim", switches_sites)
        return times


def main():
    step = MODELS[sys.argv[1]]()
    bypass = Bypass()
    orders = {"time": run_steps, "sample": sample_steps, "prepare": bypass.prepare, "compare": bypass.compare}
    for order, count, *rest in map(str.split, sys.stdin):
        print(json.dumps(orders[order](step, int(count), *rest)), flush=True)


if __name__ == "__main__":
    main()
