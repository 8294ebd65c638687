"""Whose memory it is, and why it ran out. The machine is simulated."""

import json
import textwrap

import pytest

from rules.scenes import fires, scenes, spares
from support import build, sim
from support.findings import assert_finding, assert_names, detail_texts

FILL = """
    while not cuda.cuMemAlloc_v2(byref(c_void_p()), 2 << 20): pass
    exit(1)
"""
LEAK = """
    fill = kernel("fill")
    while not cuda.cuMemAlloc_v2(byref(c_void_p()), 20 << 20):
        for _ in range(10): launch(fill)
        cuda.cuCtxSynchronize()
    exit(1)
"""
FRAGMENTED = (
    "CUDA out of memory. Tried to allocate 200.00 MiB. GPU 0 has a total capacity of 1.00 GiB. Of the allocated memory "
    "{} MiB is allocated by PyTorch, and {} MiB is reserved by PyTorch but unallocated."
)
JAX = "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1073741824 bytes{}."


def report_of(job, code, **machine):
    job.simulate(**machine).python(f"from simgpu import *\ncontext()\n{textwrap.dedent(code)}", status=1)
    return job.root_cause()


def test_many_holders_are_read_rightly_whatever_the_size_of_nvmls_entries(job):
    holders = ",".join(f"{100 + n}:worker{n}:{50_000 if n == 59 else 100}" for n in range(60))
    finding = report_of(job, "exit(cuda.cuMemAlloc_v2(byref(c_void_p()), 40 << 30) == 2)", holders=holders)
    assert_names(finding, "memory.device", "pid 159 (worker59)")


@pytest.mark.parametrize(
    "machine",
    [
        pytest.param({"host_pid": 4_000_000}, id="container"),
        pytest.param({"mig_instances": 2, "holders": "77:neighbour:9000"}, id="another slice of a MIG GPU"),
        pytest.param({"host_pid": 4_000_000, "holders": "77:nvidia-cuda-mps-server:9000"}, id="MPS"),
    ],
)
def test_no_other_process_is_blamed_for_this_ones_memory(job, machine):
    finding = report_of(job, FILL, free_mib=1000, total_mib=1000 if len(machine) == 1 else 10000, **machine)
    assert_names(finding, "memory.device", "out of memory")
    assert "another process" not in finding["summary"]
    assert "End that process" not in finding["fix"]


def test_an_integrated_gpu_is_said_to_share_the_hosts_memory(job):
    assert "host's memory" in detail_texts(report_of(job, FILL, free_mib=10, integrated=1), "note")[0]


def test_totals_count_every_small_block(job):
    code = "[cuda.cuMemFree_v2(block) for block in [alloc(1 << 16) for _ in range(4000)][::2]]\nalloc(400 << 20)"
    finding = report_of(job, code, free_mib=500, total_mib=500)
    assert detail_texts(finding, "lines") == ["job.py:3 in <listcomp>: 125 MiB in 2,000 blocks"]


def test_growth_is_told_from_a_step_that_is_too_large(job):
    finding = report_of(job, LEAK, free_mib=1000, total_mib=1000)
    assert_finding(finding, "memory.device", "proven", "grew by about 20 MiB")
    assert "kept from one step" in finding["fix"]
    assert "█  20 MiB to 1000 MiB" in detail_texts(finding, "history")[0]
    assert detail_texts(finding, "lines")[0].startswith("job.py:5")
    timeline = json.loads(job.gpushim("export", job.trace_dir).stdout)["traceEvents"]
    heights = [max(event["args"].values()) for event in timeline if event["ph"] == "C"]
    assert len(heights) > 10
    assert heights == sorted(heights)


def test_one_large_step_after_even_ones_is_no_growth(job):
    code = "alloc(100 << 20)\nfor _ in range(50): cuda.cuMemFree_v2(alloc(50 << 20)); cuda.cuCtxSynchronize()"
    code += "\nalloc(950 << 20)"
    finding = report_of(job, code, free_mib=1000, total_mib=1000)
    assert ("grew" in finding["summary"], "smaller batch" in finding["fix"]) == (False, True)


@pytest.mark.parametrize(("used", "is_fragmented"), [(400, True), (890, False)])
def test_fragments_are_known_from_pytorchs_own_figures(job, used, is_fragmented):
    message = FRAGMENTED.format(used, 900 - used)
    code = f"alloc(900 << 20); cuda.cuMemAlloc_v2(byref(c_void_p()), 200 << 20); raise RuntimeError({message!r})"
    finding = report_of(job, code, free_mib=1000, total_mib=1000)
    assert ("fragmented" in finding["summary"]) == ("expandable_segments" in finding["fix"]) == is_fragmented


def test_a_cache_that_starves_another_library(job):
    source = "int cuMemAlloc_v2(void *, long);\nint take(void) { void *p; return !!cuMemAlloc_v2(&p, 999L << 20); }"
    cache = build.compile_to("libc10_cuda.so", [build.source_file(source)], "-shared", "-fPIC", *sim.link())
    code = f"Library('{cache}').take(); new(cublas.cublasCreate_v2)"
    finding = report_of(job, code, free_mib=1000, total_mib=1000)
    assert_names(finding, "memory.device", "cublasCreate", "libc10_cuda.so, in this process")
    assert "empty_cache" in finding["fix"]


def test_a_retry_on_one_thread_does_not_excuse_another(job):
    job.simulate(faults="cuMemAlloc_v2=2,first=2").python(
        """
        import threading
        from simgpu import *
        primary = context()
        def work(tries):
            cuda.cuCtxSetCurrent(primary)
            for _ in range(tries): cuda.cuMemAlloc_v2(byref(c_void_p()), 1 << 30)
        for tries in 1, 2:
            thread = threading.Thread(target=work, args=[tries])
            thread.start()
            thread.join()
        exit(1)
    """,
        status=1,
    )
    report = job.explain()
    assert [finding["rule"] for finding in report["findings"]] == ["memory.device"]
    assert "routine.retry" in [finding["routine"] for finding in report["routine"]]


def test_the_library_that_was_called_is_judged_and_not_another_copy(job):
    newer = sim.library("cublas")
    job.simulate(sim.folder(cublas="12.4.5"), driver_version=12040, free_mib=1)
    job.python(f"from simgpu import *; context(); Library('{newer}').load(); new(cublas.cublasCreate_v2)", status=1)
    assert job.root_cause()["rule"] == "memory.device"


def create_at(location):
    return f"context(); cuda.cuMemCreate(byref(c_void_p()), 1 << 30, [1, 0, {location}, 0, 0, 0, 0, 0], 0)"


FOREIGN = """
    primary = context()
    other = new(cuda.cuCtxCreate_v2, 0, 0)
    block = alloc(32 << 20)
    {}
    cuda.cuCtxSetCurrent(primary)
    inject("cuMemFree_v2=400")
    cuda.cuMemFree_v2(block)
"""

test_other_kinds = scenes(
    fires("memory.host", create_at(3), "not the GPU's memory", faults="cuMemCreate=2"),
    fires("memory.device", create_at(1), "needed 1 GiB", faults="cuMemCreate=2", free_mib=100),
    fires("memory.device", create_at(1), "has room", grade="likely", faults="cuMemCreate=2"),
    fires("memory.pool", f"context(); alloc(); raise RuntimeError({JAX.format('')!r})", "JAX", "1 GiB"),
    spares("memory.pool", f"context(); alloc(); cuda.cuInit(1); raise RuntimeError({JAX.format(' on the host')!r})"),
    fires("context.foreign", FOREIGN.format("cuda.cuCtxDestroy_v2(other)"), "32 MiB", grade="likely"),
    spares("context.foreign", FOREIGN.format("pass")),
)


test_without_a_sanitizer = pytest.mark.unsanitized(
    scenes(spares("memory.sanitizer", "cuda.cuInit(0)", faults="cuInit=2"))
)


@pytest.mark.fires("memory.sanitizer")
@pytest.mark.unsanitized
def test_address_sanitizers_gap(job):
    program = sim.program("int cuInit(int);\nint main(void) { return cuInit(0); }", "-fsanitize=address")
    options = "verify_asan_link_order=0:detect_leaks=0"
    job.simulate(faults="cuInit=2").run(program, status=2, env={"ASAN_OPTIONS": options})
    assert_finding(job.root_cause(), "memory.sanitizer", "likely", "shadow gap")
