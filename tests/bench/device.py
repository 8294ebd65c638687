"""The benchmarks that need a GPU and PyTorch: `make bench-gpu`, or `make bench-gpu ARGS=resnet`.

Two processes of one job differ by more than the shim costs, so step time is measured inside one, with the shim taken
out and put back. Many processes on each side, which take turns on the same cores, are the check on that.
"""

import collections
import functools
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import measure
from bench.measure import environment, interleaved, mean_and_interval, median_and_interval, row, usage_of
from support import build
from support.paths import GPUSHIM, SHIM, TESTS

PROCESSES = int(os.environ.get("BENCH_PROCESSES", "12"))  # on each side
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "8"))
BLOCKS = int(os.environ.get("BENCH_BLOCKS", "8"))  # in each of three processes
STEPS_A_TURN, STEPS_A_BLOCK, IMPORT_PAIRS, SAMPLED_STEPS, FUNCTIONS_SHOWN = 5, 25, 60, 100, 12


class Worker:
    def __init__(self, model, preload=None, launcher=(), **variables):
        self.traces = measure.new_folder()
        self.process = subprocess.Popen(
            [*launcher, sys.executable, "-m", "bench.worker", model],
            env=environment(preload, self.traces, **variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.order("time", 5)

    def order(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def answer(self):
        return json.loads(next(line for line in self.process.stdout if not line.startswith("=====")))

    def ask(self, *words):
        self.order(*words)
        return self.answer()

    def pin(self):
        for task in os.listdir(f"/proc/{self.process.pid}/task"):
            os.sched_setaffinity(int(task), sorted(os.sched_getaffinity(0))[-4:])

    def calls(self):
        stats = measure.output_of([GPUSHIM, "stats", "--json", self.traces])
        return sum(json.loads(line)["calls"] for line in stats.splitlines())

    def turn(self):
        self.ask("time", 1)  # the caches hold another process's data
        return self.ask("time", STEPS_A_TURN)


def nvidia_logs(folder):
    return {
        "CUDNN_LOGLEVEL_DBG": 3,
        "CUDNN_LOGDEST_DBG": folder / "cudnn",
        "CUBLAS_LOGINFO_DBG": 1,
        "CUBLAS_LOGDEST_DBG": folder / "cublas",
        "CUBLASLT_LOG_LEVEL": 5,
        "CUBLASLT_LOG_FILE": folder / "lt",
    }


def report_between_processes(bare, shim):
    workers = {
        f"{side} {i}": worker for side, group in (("bare", bare), ("shim", shim)) for i, worker in enumerate(group)
    }
    turns = interleaved(ROUNDS, **{name: worker.turn for name, worker in workers.items()})
    without, under = ([statistics.median(turns[name]) for name in turns if side in name] for side in ("bare", "shim"))
    step = statistics.mean(without)
    extra = statistics.mean(under) / step - 1
    margin = 2.1 * math.sqrt((statistics.variance(without) + statistics.variance(under)) / PROCESSES) / step
    row("  process against process", f"{extra:+.1%} ± {margin:.1%} (95%) of {step:.2f} ms")


def prepare_bypass(worker):
    """Returns the calls in a step."""
    symbols = subprocess.run(["nm", SHIM], stdout=subprocess.PIPE, text=True, check=True).stdout
    offsets = [int(re.search(rf"^(\w+) . {name}$", symbols, re.MULTILINE)[1], 16) for name in ("slots", "thunks")]
    worker.ask("prepare", 0, build.plugin(TESTS / "bench" / "bypass.c", "-O2"), *offsets)
    counts = [worker.calls()]
    for way in ("bare", "shim"):
        worker.ask("compare", 1, way)
        counts.append(worker.calls())
    missed, calls = counts[1] - counts[0], counts[2] - counts[1]
    assert missed < calls / 1000, f"{missed} of {calls} calls still reach the shim, so the bare steps would be too slow"
    return calls


def report_step_time(model, workers):
    """A block is long enough to hold its share of the seals, which a median of single steps would leave out."""
    calls = min(prepare_bypass(worker) for worker in workers)
    blocks = [worker.ask("compare", STEPS_A_BLOCK, "bare", "quiet", "shim") for worker in workers * BLOCKS]
    step = statistics.mean(block["bare"] for block in blocks)
    extra, result = mean_and_interval([block["shim"] / block["bare"] - 1 for block in blocks])
    row(f"Step time, {model}", f"{result} of {step:.2f} ms, {calls:,} calls", "at most 2%", extra <= 0.02)
    row("  of which quiet calls", mean_and_interval([block["quiet"] / block["bare"] - 1 for block in blocks])[1])
    return step


def report_own_time(workers, step_ms):
    sampler, spent = build.plugin(TESTS / "bench" / "sampler.c", "-O2"), collections.Counter()
    for worker in workers:
        shares = worker.ask("sample", SAMPLED_STEPS, sampler)
        spent.update({offset: share * step_ms * 1e3 for offset, share in shares.items()})
    total = spent.total() / len(workers)
    row("  the shim's own CPU time", f"{total:.0f} us a step, {total / 1e3 / step_ms:.1%}")
    if "BENCH_PROFILE" in os.environ:
        Path(os.environ["BENCH_PROFILE"]).write_text(json.dumps(spent))
    offsets = "\n".join(hex(int(offset)) for offset in spent)
    names = subprocess.run(["addr2line", "-aife", SHIM], input=offsets, stdout=subprocess.PIPE, text=True, check=True)
    by_function = collections.Counter()
    for microseconds, frames in zip(spent.values(), f"\n{names.stdout}".split("\n0x")[1:], strict=True):
        by_function[frames.strip().splitlines()[-2]] += microseconds / len(workers)
    for function, microseconds in by_function.most_common(FUNCTIONS_SHOWN):
        row(f"    {function}", f"{microseconds:.0f} us")


def growth_a_step(worker, size, steps):
    before = size()
    milliseconds = worker.ask("time", steps)
    return (size() - before) / steps, milliseconds


def steps(model):
    bare, shim = ([Worker(model, preload) for _ in range(PROCESSES)] for preload in (None, SHIM))
    logs = measure.new_folder()
    peers = [Worker(model, **nvidia_logs(logs))]
    if shutil.which("compute-sanitizer"):
        peers.append(Worker(model, launcher=["compute-sanitizer"]))
    for worker in bare + shim + peers:
        worker.answer()
        worker.pin()
    step = report_step_time(model, shim[:3])
    report_between_processes(bare, shim)
    report_own_time(shim[:3], step)
    ours, _ = growth_a_step(shim[-1], lambda: measure.sealed_bytes(next(shim[-1].traces.glob("*.gpushim"))), 60)
    theirs, logged = growth_a_step(peers[0], lambda: sum(path.stat().st_size for path in logs.iterdir()), 10)
    row("  peer: NVIDIA's logs", f"{logged / step:.1f}x")
    row("  peer: compute-sanitizer", f"{peers[1].ask('time', 5) / step:.1f}x" if peers[1:] else "not installed")
    target = ("1/200", theirs / ours >= 200) if model == "resnet" else ()
    row("  trace bytes a step", f"{ours:,.0f}, 1/{theirs / ours:.0f} of the logs' {theirs:,.0f}", *target)
    for worker in bare + shim + peers:
        worker.process.stdin.close()
    for worker in bare + shim + peers:
        worker.process.wait()


def start_up():
    command = [sys.executable, "-c", "import torch"]

    def import_seconds(preload):
        return usage_of(command, environment(preload, measure.new_folder()))[0]

    def pair(_):
        times = interleaved(1, bare=lambda: import_seconds(None), shim=lambda: import_seconds(SHIM))
        return times["shim"][0] / times["bare"][0] - 1

    def attach_seconds():
        return sum(map(float, measure.output_of(command, f"{timer}:{SHIM}").split()))

    timer = build.plugin(TESTS / "bench" / "attach_timer.c", "-O2")
    times = interleaved(3, bare=lambda: import_seconds(None), attach=attach_seconds)
    attach, bare = statistics.median(times["attach"]), statistics.median(times["bare"])
    result = f"{attach / bare:.2%}: {attach * 1e3:.1f} ms attaching, of {bare:.2f} s"
    row("Start-up of `import torch`", result, "under 1%", attach / bare < 0.01)
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        row("  process against process", median_and_interval(pool.map(pair, range(IMPORT_PAIRS)))[1])


if __name__ == "__main__":
    parts = {model: functools.partial(steps, model) for model in ("resnet", "transformer")}
    measure.main(parts | {"start-up": start_up}, sys.argv[1:])
