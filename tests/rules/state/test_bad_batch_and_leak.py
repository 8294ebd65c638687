"""Which launch faulted, and what filled the GPU: on real traces of tests/gpu/jobs/machine.py, and simulated."""

import json

import pytest

from rules.state.test_kernel_faults import fault_after
from rules.state.test_memory import report_of
from support.findings import assert_names, detail_texts
from support.fixtures import real_traces


def real(name):
    return real_traces().get(f"faults/{name}") or real_traces()[f"stack/{name}"]


def test_the_sixteenth_batch_is_named(job):
    assert job.root_cause(real("bad_sixteenth_batch"))["occurrence"] == 16
    assert "the 16th of this kernel" in job.gpushim("explain", real("bad_sixteenth_batch"), status=1).stdout


def test_the_count_outlasts_the_launch_log_but_is_no_fact_for_a_mere_suspect(job):
    assert "its 1,116th launch here" in job.gpushim("explain", real("bad_late_batch"), status=1).stdout
    assert job.root_cause(real("bad_late_batch"))["occurrence"] is None


@pytest.mark.parametrize("batches", [1, 255, 256, 257, 512, 3001])
def test_launches_are_counted_by_line_and_kernel_whoever_calls_that_line(job, batches):
    job.env["GPUSHIM_SIZE"] = "4M"
    code = f"""
        def step(function): launch(function)
        for _ in range(7): step(first); step(second); launch(first)
        for _ in range({batches}): ok(cuda.cuCtxSynchronize()); step(first)
    """
    assert fault_after(job, code)["occurrence"] == 7 + batches


def test_of_several_unfinished_launches_none_is_the_one(job):
    finding = fault_after(job, "for step in range(5): step < 3 and cuda.cuCtxSynchronize(); run(first)\n")
    assert finding["occurrence"] is None
    report = job.gpushim("explain", job.trace_dir, status=1).stdout
    assert "one of 3 of this kernel from that line, the earliest being the 3rd" in report


@pytest.mark.parametrize(
    "name",
    [
        "indexSelectSmallIndex<float, long, unsigned int, 2, 2, -2>",
        "indexSel*",
        "indexSelectSmallIndex<float, lo...",
        "indexSelectSmallIndex,cuNoSuchCall",
    ],
)
def test_dump_takes_a_kernels_name_as_it_is_reported(job, name):
    calls = job.gpushim("dump", "--function", name, real("bad_sixteenth_batch")).stdout.splitlines()
    assert calls
    assert all("cuLaunchKernel" in call and "indexSelectSmallIndex" in call for call in calls)


def test_logits_that_are_joined_are_growth_and_the_figures_agree(job):
    finding = job.root_cause(real("oom_trainer_metrics"))
    assert_names(finding, "memory.device", "46.9 MiB more than was free", "memory grew", "ever larger blocks")
    assert detail_texts(finding, "held by")[0] == "this process: 85.0 GiB"
    assert "A smaller batch would only put it off" in finding["fix"]


def test_no_line_is_given_the_blocks_of_a_cache(job):
    finding = job.root_cause(real("oom_kept_outputs"))
    assert_names(finding, "memory.device", "memory grew by about 256 MiB")
    assert detail_texts(finding, "lines") == []


def test_a_large_stack_frame_is_not_answered_with_a_smaller_batch(job):
    finding = job.root_cause(real("bad_oom_debug_stack"))
    assert_names(finding, "memory.device", "local memory of deposit", "8,000 bytes")
    assert "batch" not in finding["fix"]


def test_a_pool_that_a_variable_limits_is_not_said_to_have_the_default_size(job):
    assert "75%" not in job.root_cause(real("bad_jax_small_pool"))["fix"]


DOUBLINGS = """
    fill = kernel("fill")
    for power in range(20, 29):
        alloc(1 << power)
        for _ in range({steps}):
            for _ in range(10): launch(fill)
            cuda.cuCtxSynchronize()
    alloc({last})
"""


@pytest.mark.parametrize(
    ("steps", "last", "has_grown"),
    [("1 << max(0, power - 24)", 1 << 29, True), (0, 1 << 29, False), (2, 900 << 20, False)],
)
def test_doublings_are_growth_only_over_many_steps_and_up_to_the_failure(job, steps, last, has_grown):
    finding = report_of(job, DOUBLINGS.format(steps=steps, last=last), free_mib=1000, total_mib=1000)
    assert ("blocks that doubled" in finding["summary"]) == has_grown


def test_the_peak_outlasts_the_samples_and_a_pack(sim_job):
    sim_job.python("""
        from simgpu import *
        context()
        for size in [1 << 20] * 701 + [300 << 20] + [1 << 20] * 2000: cuda.cuMemFree_v2(alloc(size))
    """)
    sim_job.gpushim("pack")
    assert "Peak GPU memory: 300 MiB" in sim_job.gpushim("stats", "report.gpushim").stdout
    assert [row["peak_bytes"] for row in sim_job.lines("stats", status=0) if "peak_bytes" in row] == [300 << 20]


def test_env_diff_and_markdown_list_the_packages_that_were_used(job):
    trainer, plain = real("oom_trainer_metrics"), real("bad_sixteenth_batch")
    processes = map(json.loads, job.gpushim("env", "--json", trainer).stdout.splitlines())
    packages = max((process["packages"] for process in processes), key=len)
    assert (packages["torch"], packages["transformers"], "jax" in packages) == ("2.11.0", "5.17.0", False)
    assert "transformers 5.17.0" in job.gpushim("explain", "--markdown", trainer, status=None).stdout
    assert "transformers" not in job.gpushim("env", plain).stdout
    report = job.gpushim("diff", plain, trainer, status=None).stdout
    assert "  transformers\n    good not seen\n    bad  5.17.0" in report
    assert "Peak GPU memory: 2 MiB in the good run, 135.4 GiB in the bad one." in report
