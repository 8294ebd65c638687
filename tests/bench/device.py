"""The benchmarks that need a GPU and PyTorch: `make bench-gpu`, or `make bench-gpu ARGS=resnet`.

Two processes of one job differ by more than the shim costs, so step time is measured inside one, with the shim taken
out and put back. Many processes on each side, which take turns on the same cores, are the check on that.
"""

import collections
import functools
import itertools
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
from bench.measure import BUILDS, OVER_PEER, environment, interleaved, mean_and_interval, peer_row, row, usage_of
from support import build
from support.paths import ROOT, SHIM, TESTS

PROCESSES = int(os.environ.get("BENCH_PROCESSES", "12"))  # on each side
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "8"))
BLOCKS = int(os.environ.get("BENCH_BLOCKS", "8"))  # in each of three processes
LAUNCH_BOUND = "resnet", "transformer", "llama"
BLOCK_FACTORS = {**dict.fromkeys(LAUNCH_BOUND, 2), "gpu-bound": 1, "jax": 32}  # more for a noisier step
STEPS_A_TURN, STEPS_A_BLOCK, IMPORT_PAIRS, SAMPLED_STEPS, FUNCTIONS_SHOWN = 5, 25, 60, 100, 12


class Worker:
    def __init__(self, model, side=None, launcher=(), **variables):
        """`side` is the `Build` whose shim is preloaded."""
        self.model, self.side, self.traces = model, side, measure.new_folder()
        self.process = subprocess.Popen(
            [*launcher, sys.executable, "-m", "bench.worker", model],
            env=environment(side and side.shim, self.traces, **variables),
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
        # On stderr, each call would repeat what a lean trace lacks.
        stats = measure.output_of([self.side.gpushim, "stats", "--json", self.traces], stderr=subprocess.PIPE)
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


def excess_between(steps, baselines):
    """By how much the steps of some processes exceed those of as many others."""
    step = statistics.mean(baselines)
    margin = (
        (2.1 if len(steps) >= 10 else 2.8)
        * math.sqrt((statistics.variance(baselines) + statistics.variance(steps)) / len(steps))
        / step
    )
    return f"{statistics.mean(steps) / step - 1:+.1%} ± {margin:.1%} (95%) of {step:.2f} ms"


def report_between_processes(groups):
    turns = {f"{name} {i}": worker.turn for name, group in groups.items() for i, worker in enumerate(group)}
    times = interleaved(ROUNDS, **turns)
    medians = {name: [statistics.median(times[f"{name} {i}"]) for i in range(PROCESSES)] for name in groups}
    row("  process against process", excess_between(medians["shim"], medians["bare"]))
    if "peer" in groups:
        row(f"  {OVER_PEER}", excess_between(medians["shim"], medians["peer"]))


def bypass_for(side):
    """It knows the shim's own structs, so a peer's is built from the peer's tree. None if that is not there."""
    tree = ROOT if side is BUILDS["shim"] else side.folder.parent
    source = tree / "tests/bench/bypass.c"
    return build.plugin(source, "-O2", "-iquote", tree, "-iquote", side.folder) if source.exists() else None


def find_wrappers(worker):
    symbols = subprocess.run(["nm", worker.side.shim], stdout=subprocess.PIPE, text=True, check=True).stdout
    offsets = [int(re.search(rf"^(\w+) . {name}$", symbols, re.MULTILINE)[1], 16) for name in ("slots", "thunks")]
    worker.ask("prepare", 0, bypass_for(worker.side), *offsets)


def check_bypass(worker):
    """Returns the calls in a step."""
    counts = [worker.calls()]
    for way in ("bare", "shim"):
        worker.ask("compare", 1, way)
        counts.append(worker.calls())
    missed, calls = counts[1] - counts[0], counts[2] - counts[1]
    assert missed < calls / 1000, f"{missed} of {calls} calls still reach the shim, so the bare steps would be too slow"
    return calls


def prepare_bypass(worker):
    find_wrappers(worker)
    return check_bypass(worker)


def report_step_time(model, groups):
    """A block is long enough to hold its share of the seals, which a median of single steps would leave out."""
    groups = {name: workers for name, workers in groups.items() if bypass_for(BUILDS[name])}
    calls = {name: min(map(prepare_bypass, workers)) for name, workers in groups.items()}
    blocks = {name: [] for name in groups}
    for workers in list(zip(*groups.values(), strict=True)) * BLOCKS:
        for name, worker in zip(groups, workers, strict=True):
            times = worker.ask("compare", STEPS_A_BLOCK, "bare", "quiet", "shim")
            blocks[name].append({way: statistics.mean(steps) for way, steps in times.items()})

    def slowdowns(name, way):
        return [block[way] / block["bare"] - 1 for block in blocks[name]]

    step = statistics.mean(block["bare"] for block in blocks["shim"])
    extra, result = mean_and_interval(slowdowns("shim", "shim"))
    row(f"Step time, {model}", f"{result} of {step:.2f} ms, {calls['shim']:,} calls", *step_target(model, extra, 0))
    row("  of which quiet calls", mean_and_interval(slowdowns("shim", "quiet"))[1])
    if "peer" in groups:
        row("  the peer build", mean_and_interval(slowdowns("peer", "shim"))[1])
        peer_row({name: [1 + share for share in slowdowns(name, "shim")] for name in groups})
    elif "peer" in BUILDS:
        row("  the peer build", "not measured: its folder is not inside its source tree")
    return step


def sample_own_time(workers, step_ms):
    """Microseconds a step inside the shim, by offset in its file, summed over the workers."""
    sampler, spent = build.plugin(TESTS / "bench" / "sampler.c", "-O2"), collections.Counter()
    for worker in workers:
        shares = worker.ask("sample", SAMPLED_STEPS, sampler)
        spent.update({offset: share * step_ms * 1e3 for offset, share in shares.items()})
    return spent


def report_own_time(groups, step_ms):
    samples = {name: sample_own_time(workers, step_ms) for name, workers in groups.items()}
    spent, workers = samples["shim"], groups["shim"]
    total = spent.total() / len(workers)
    row("  the shim's own CPU time", f"{total:.0f} us a step, {total / 1e3 / step_ms:.1%}")
    peer_row({name: [counter.total()] for name, counter in samples.items()})
    if "BENCH_PROFILE" in os.environ:
        Path(os.environ["BENCH_PROFILE"], f"{workers[0].model}.json").write_text(json.dumps(spent))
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
    sides = {"bare": None, **BUILDS}
    groups = {name: [Worker(model, side) for _ in range(PROCESSES)] for name, side in sides.items()}
    shim, first_three = groups["shim"], {name: groups[name][:3] for name in BUILDS}
    logs = measure.new_folder()
    tools = [Worker(model, **nvidia_logs(logs))]
    if shutil.which("compute-sanitizer"):
        tools.append(Worker(model, launcher=["compute-sanitizer"]))
    everyone = [*itertools.chain(*groups.values()), *tools]
    ready(everyone)
    step = report_step_time(model, first_three)
    report_between_processes(groups)
    report_own_time(first_three, step)
    ours, _ = growth_a_step(shim[-1], lambda: measure.sealed_bytes(next(shim[-1].traces.glob("*.gpushim"))), 60)
    theirs, logged = growth_a_step(tools[0], lambda: sum(path.stat().st_size for path in logs.iterdir()), 10)
    row("  with NVIDIA's logs instead", f"{logged / step:.1f}x")
    row("  with compute-sanitizer instead", f"{tools[1].ask('time', 5) / step:.1f}x" if tools[1:] else "not installed")
    target = ("1/200", theirs / ours >= 200) if model == "resnet" else ()
    row("  trace bytes a step", f"{ours:,.0f}, 1/{theirs / ours:.0f} of the logs' {theirs:,.0f}", *target)
    finish(everyone)


def paired_slowdown(workers, way, baseline, blocks):
    times = [worker.ask("compare", STEPS_A_BLOCK, baseline, way) for worker in workers * blocks]
    return median_slowdown(times, way, baseline)


def median_slowdown(times, way, baseline):
    """How much slower `way` made a step than the step of `baseline` beside it: the median, and it with its interval.

    Single steps have stalls of the machine's own that are larger than the effect, and a mean would drown in them.
    """
    shares = [ours / theirs - 1 for block in times for ours, theirs in zip(block[way], block[baseline], strict=True)]
    median, low, high = measure.median_and_bounds(shares)
    step = statistics.median(step for block in times for step in block[baseline])
    return median, f"{median:+.2%} (95%: {low:+.2%} to {high:+.2%}) of {step:.1f} ms"


def ready(workers):
    for worker in workers:
        worker.answer()
        worker.pin()


def finish(workers):
    for worker in workers:
        worker.process.stdin.close()
    for worker in workers:
        worker.process.wait()


def faults():
    """What naming a faulting kernel costs: the sites of launches, and --pinpoint."""
    models = "resnet", "transformer"
    plain = {model: [Worker(model, BUILDS["shim"]) for _ in range(3)] for model in models}
    exact = {model: [Worker(model, BUILDS["shim"], GPUSHIM_PINPOINT=1) for _ in range(3)] for model in models}
    everyone = [*itertools.chain(*plain.values(), *exact.values())]
    ready(everyone)
    for model in models:
        for worker in plain[model]:
            prepare_bypass(worker)
        extra, result = paired_slowdown(plain[model], "shim", "shim-sites", BLOCKS)
        row(f"Sites of launches, {model}", result, "at most 1%", extra <= 0.01)
        turns = {str(index): worker.turn for index, worker in enumerate(plain[model] + exact[model])}
        medians = [statistics.median(times) for times in interleaved(ROUNDS, **turns).values()]
        row("  --pinpoint, process against process", excess_between(medians[3:], medians[:3]))
    finish(everyone)


def step_target(model, slowdown, peers_slowdown):
    if model == "gpu-bound":
        return "at most 0.3%", slowdown <= 0.003
    if model in LAUNCH_BOUND:
        return "at most 2.5%, or 2/3 of the peer's", slowdown <= max(0.025, peers_slowdown * 2 / 3)
    return ()


def compare_sides(model, workers):
    """The sides take turns block by block, so that a change in the machine's load falls on all alike."""
    calls = {name: check_bypass(worker) for name, worker in workers.items()}
    blocks = {
        name: functools.partial(worker.ask, "compare", STEPS_A_BLOCK, "bare", "shim")
        for name, worker in workers.items()
    }
    slowdowns = {}
    for name, times in interleaved(BLOCKS * BLOCK_FACTORS[model], **blocks).items():
        slowdowns[name], result = median_slowdown(times, "shim", "bare")
        target = step_target(model, slowdowns[name], slowdowns.get("peer", 0)) if name == "lean" else ()
        row(f"{model}, {name} ({calls[name]:,} calls)", result, *target)
    if "lean" in workers and model in LAUNCH_BOUND:
        report_own_time({"shim": [workers["lean"]]}, workers["lean"].ask("time", STEPS_A_TURN))


def levels():
    """What a step loses to the peer build at `lean`, and to this one at each level. One process stands for each."""
    models = os.environ.get("BENCH_MODELS", "").split() or BLOCK_FACTORS
    sides = {"peer": (BUILDS["peer"], "lean")} if "peer" in BUILDS and bypass_for(BUILDS["peer"]) else {}
    sides |= {level: (BUILDS["shim"], level) for level in os.environ.get("BENCH_LEVELS", "lean all").split()}
    variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    workers = {
        (model, name): Worker(model, side, GPUSHIM_RECORD=level, **variables)
        for model in models
        for name, (side, level) in sides.items()
    }
    ready(workers.values())
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(find_wrappers, workers.values()))
    for model in models:
        compare_sides(model, {name: workers[model, name] for name in sides})
    finish(workers.values())


def floor():
    """What is left of lean's cost if nothing but launches is wrapped, which no tuning of the rest can go below."""
    workers = {model: Worker(model, BUILDS["shim"]) for model in LAUNCH_BOUND}
    ready(workers.values())
    for model, worker in workers.items():
        prepare_bypass(worker)
        for way, label in ("launches", f"{model}, launches alone"), ("launches-sites", "  without their lines"):
            row(label, paired_slowdown([worker], way, "bare", BLOCKS * BLOCK_FACTORS[model])[1])
    finish(workers.values())


COUNTS_EVENTS = """
import sys, time, torch
from bench.worker import MODELS, run_steps
layers = torch.nn.TransformerEncoderLayer(256, 4, batch_first=True, device="cuda")
step = lambda: torch.compile(layers)(torch.ones(2, 8, 256, device="cuda")).sum().backward()
if sys.argv[1] in MODELS:
    step = MODELS[sys.argv[1]]()
    run_steps(step, 5)
events = 0
def count(*_):
    global events
    events += 1
if sys.argv[2] == "count":
    sys.addaudithook(count)
print(run_steps(step, 1), events)
"""
TIMES_EVENT = "import sys, timeit; print(min(timeit.repeat(sys._getframe, number=10**6)) * 1e3)"


def python_hook():
    """No step can be run with and without the audit hook, so its events are counted, and one of them is timed."""

    def run(model, way):
        fresh = {"TORCHINDUCTOR_CACHE_DIR": measure.new_folder(), "TRITON_CACHE_DIR": measure.new_folder()}
        return list(map(float, measure.output_of([sys.executable, "-c", COUNTS_EVENTS, model, way], **fresh).split()))

    def event_ns(preload):
        return float(measure.output_of([sys.executable, "-c", TIMES_EVENT], preload))

    times = interleaved(3, bare=lambda: event_ns(None), shim=lambda: event_ns(SHIM))
    added_ns = measure.median_excess(times["shim"], times["bare"])
    row("Python's audit hook, for each event", f"{added_ns:.0f} ns")
    with ThreadPoolExecutor(8) as pool:
        models = *LAUNCH_BOUND, "compile"
        runs = {model: [pool.submit(run, model, way) for way in ("time", "count")] for model in models}
    for model, (timed, counted) in runs.items():
        milliseconds, events = timed.result()[0], counted.result()[1]
        row(
            f"  {model}",
            f"{events:,.0f} events, {events * added_ns / milliseconds / 1e6:.3%} of {milliseconds:,.0f} ms",
        )


def start_up():
    command = [sys.executable, "-c", "import torch"]

    def import_seconds(preload):
        return usage_of(command, environment(preload, measure.new_folder()))[0]

    def pair(_):
        times = interleaved(1, bare=lambda: import_seconds(None), shim=lambda: import_seconds(SHIM))
        return times["shim"][0] / times["bare"][0] - 1

    def attach_seconds(side):
        return sum(map(float, measure.output_of(command, f"{timer}:{side.shim}").split()))

    timer = build.plugin(TESTS / "bench" / "attach_timer.c", "-O2")
    times = interleaved(3, bare=lambda: import_seconds(None), **measure.for_each_build(attach_seconds))
    attach, bare = statistics.median(times["shim"]), statistics.median(times["bare"])
    result = f"{attach / bare:.2%}: {attach * 1e3:.1f} ms attaching, of {bare:.2f} s"
    row("Start-up of `import torch`", result, "under 1%", attach / bare < 0.01)
    peer_row(times)
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        median, low, high = measure.median_and_bounds(pool.map(pair, range(IMPORT_PAIRS)))
    row("  process against process", f"{median:+.1%} (95%: {low:+.1%} to {high:+.1%})")


if __name__ == "__main__":
    parts = {model: functools.partial(steps, model) for model in ("resnet", "transformer")}
    parts["python-hook"] = python_hook
    measure.main(parts | {"levels": levels, "floor": floor, "faults": faults, "start-up": start_up}, sys.argv[1:])
