"""What must hold for every job of the folder `jobs`, on a real GPU."""

import collections
import re
from pathlib import Path

import pytest

from gpu import jobs, runs
from gpu.verdicts import (
    ENDINGS,
    assert_ending,
    assert_line_is_shown,
    assert_pinpointed,
    assert_same_finding,
    assert_suspected,
    assert_true_cause,
    culprit_of,
    jobs_with_a_line,
)
from support import api, build
from support.paths import TESTS

HEALTHY, FAILING, SEEDED = map(jobs.named, ("ok_", "bad_", "seeded_"))
# The watcher and the signal handlers work alike at every level.
ENDS = (".crashes", ".hangs", ".pauses")
FAILING_CALLS = [name for name in FAILING if not jobs.JOBS[name].__module__.endswith(ENDS)]
COUNTED = ["ok_resnet", "ok_transformer", "ok_lstm", "ok_cupy", "ok_jax"]


@pytest.fixture(scope="module")
def ran_bare(request):
    return runs.run_selected(request, lambda _: {"shim": False})


@pytest.fixture(scope="module")
def ran_at_all(request):
    return runs.run_selected(request, lambda _: {"env": {"GPUSHIM_RECORD": "all"}})


@pytest.fixture(scope="module")
def pinpointed(request):
    return runs.run_selected(request, lambda _: runs.PINPOINT)


@pytest.fixture(scope="module")
def witnessed(request):
    """Run without the shim, under witness.c, which leaves the file `counts`."""
    witness = build.plugin(TESTS / "gpu" / "witness.c", "-O2")

    def options_in(folder):
        return {"shim": False, "env": {"LD_AUDIT": witness, "WITNESS": folder / "counts"}}

    return runs.run_selected(request, options_in)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_runs_and_has_no_finding(ran, name):
    job = ran[name]
    assert job.result.returncode == 0, job.result.stderr
    assert "The job ended well" in job.gpushim("explain", job.trace_dir).stdout


@pytest.mark.parametrize("name", HEALTHY)
def test_no_call_of_a_healthy_job_is_said_to_break_a_limit(ran_at_all, name):
    passed = [call for call in ran_at_all[name].check() if call["status"] == 0]
    assert [finding["summary"] for call in passed for finding in call["findings"] if finding["grade"] == "proven"] == []


@pytest.mark.parametrize("name", FAILING)
def test_the_true_cause_comes_first(ran, name):
    job = ran[name]
    assert job.result.returncode != 0
    assert_true_cause(name, job.root_cause())


@pytest.mark.parametrize("name", jobs_with_a_line())
def test_a_crash_a_kill_or_a_hang_has_its_line(ran, name):
    assert_line_is_shown(name, ran[name].root_cause())


@pytest.mark.parametrize("name", jobs.with_faults())
def test_a_faulting_kernel_is_named_or_suspected(ran, name):
    assert_suspected(name, ran[name].root_cause(), None if name == "bad_own_program" else culprit_of(name))
    assert ("Assertion `" in ran[name].result.stderr) == bool(jobs.JOBS[name].fault.assertion)


@pytest.mark.parametrize("name", jobs.with_faults())
def test_a_faulting_kernel_is_pinpointed(pinpointed, name):
    job = pinpointed[name]
    if "wrote no core dump" in job.gpushim("explain", job.trace_dir, status=1).stdout:
        job = runs.run(name, job.folder / "again", runs.PINPOINT)  # the driver fails at times, beside so many others
    finding = job.root_cause()
    assert_pinpointed(name, finding, culprit_of(name))
    if text := jobs.JOBS[name].fault.source:
        source = finding["kernel"]["source"]
        assert text in Path(source["file"]).read_text().splitlines()[source["line"] - 1]
    assert [path for path in job.trace_dir.iterdir() if path.suffix != ".gpushim"] == []


@pytest.mark.parametrize("name", ["bad_step_token", "bad_step_triton"])
def test_pinpointing_works_at_the_level_all(tmp_path, name):
    job = runs.run(name, tmp_path / name, {"env": {"GPUSHIM_PINPOINT": 1, "GPUSHIM_RECORD": "all"}})
    assert_pinpointed(name, job.root_cause(), culprit_of(name))


@pytest.mark.parametrize("name", ["ok_cuda_graph", "ok_jax", "ok_nccl", "ok_compiled"])
def test_pinpointing_leaves_a_healthy_job_alone(pinpointed, name):
    assert pinpointed[name].result.returncode == 0, pinpointed[name].result.stderr
    assert pinpointed[name].explain()["findings"] == []


@pytest.mark.parametrize("name", ["bad_runtime_launch"])
def test_a_compiled_program_is_shown_the_line_that_launched(ran, name):
    job = ran[name]
    assert re.search(r"at +\S*fill\.cu:2 in main", job.gpushim("explain", job.trace_dir, status=1).stdout)


@pytest.mark.parametrize("name", list(ENDINGS))
def test_an_end_that_the_gpu_had_no_part_in(ran, name):
    assert_ending(name, ran[name].gpushim("explain", ran[name].trace_dir).stdout)


@pytest.mark.parametrize("name", FAILING_CALLS)
def test_both_levels_find_the_same(ran, ran_at_all, name):
    lean, full = ran[name].root_cause(), ran_at_all[name].root_cause()
    assert_true_cause(name, full)
    assert_same_finding(full, lean)


@pytest.mark.parametrize("name", SEEDED)
def test_the_shim_changes_no_number(ran, ran_bare, name):
    assert "0x" in ran[name].result.stdout
    assert ran[name].result.stdout == ran_bare[name].result.stdout


def merged(counts):
    total = collections.Counter()
    for name, count in counts:
        total[re.sub(r"(_v\d+)?(_pt[sd][sz])?$", "", name)] += int(count)
    return total


@pytest.mark.parametrize("name", COUNTED)
def test_every_call_is_counted_once(ran_at_all, witnessed, name):
    wrapped = merged((function, 1) for function in api.functions() if re.match("cu([A-Z]|dnn|blas)", function))
    theirs = merged(map(str.split, (witnessed[name].folder / "counts").read_text().splitlines()))
    ours = merged((entry["function"], entry["calls"]) for entry in ran_at_all[name].lines("stats", status=0))
    differences = {key: (ours[key], theirs[key]) for key in wrapped if ours[key] != theirs[key]}
    if theirs["cuGetExportTable"] == ours["cuGetExportTable"] + 1:  # NVML's start, which is the shim's if that is first
        del differences["cuGetExportTable"]
    assert ours.total() > 1000
    if name == "ok_jax":  # it times kernels to choose among them, and polls from threads of its own
        assert abs(sum(ours[key] for key in wrapped) / sum(theirs[key] for key in wrapped) - 1) < 0.1, differences
    else:
        assert differences == {}
