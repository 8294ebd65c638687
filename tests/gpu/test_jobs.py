"""The jobs of jobs.py on a real GPU. All run once, several at a time; the tests then read what they left.

With GPUSHIM_TEST_FIXTURES naming a folder, each job's traces are packed into it, as for tests/fixtures.
"""

import collections
import fcntl
import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpu import jobs
from gpu.verdicts import CAUSES, assert_true_cause
from support import build
from support.job import Job
from support.paths import ROOT, TESTS

pytestmark = pytest.mark.xdist_group("jobs")

HEALTHY = [name for name in jobs.JOBS if name.startswith("ok_")]
SEEDED = [name for name in jobs.JOBS if name.startswith("seeded_")]
COUNTED = ["ok_resnet", "ok_transformer", "ok_lstm", "ok_cupy", "ok_jax"]
NEED_THE_WHOLE_GPU = ["bad_oom_cudnn", "bad_oom_jax", "ok_cache_freed"]


def run(folder, name, **options):
    folder.mkdir()
    job = Job(folder)
    job.env["CUPY_CACHE_DIR"] = str(folder / "cupy")  # whether a kernel is cached changes the calls
    if name not in NEED_THE_WHOLE_GPU:
        job.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    job.result = job.run(sys.executable, TESTS / "gpu" / "jobs.py", name, status=None, timeout=300, cwd=ROOT, **options)
    if job.traces() and (fixtures := os.environ.get("GPUSHIM_TEST_FIXTURES")):
        job.gpushim("pack", job.trace_dir, "--last", 50, "-o", Path(fixtures, f"{name}.gpushim"))
    return job


@pytest.fixture(scope="module")
def ran(tmp_path_factory, gpu_lock):
    """Each `Job`, by name. "bare NAME" ran without the shim, and "witness NAME" under witness.c."""
    base, witness = tmp_path_factory.mktemp("jobs"), build.plugin(TESTS / "gpu" / "witness.c", "-O2")
    plans = {name: {} for name in jobs.JOBS if name not in NEED_THE_WHOLE_GPU}
    plans |= {f"bare {name}": {"shim": False} for name in SEEDED}
    for name in COUNTED:
        plans[f"witness {name}"] = {"shim": False, "env": {"LD_AUDIT": witness, "WITNESS": base / f"{name}.counts"}}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        futures = {key: pool.submit(run, base / key, key.split()[-1], **options) for key, options in plans.items()}
    done = {key: future.result() for key, future in futures.items()}
    with gpu_lock(fcntl.LOCK_EX):
        return done | {name: run(base / name, name) for name in NEED_THE_WHOLE_GPU}


def test_every_failing_job_has_a_known_cause():
    assert set(CAUSES) == {name for name in jobs.JOBS if name.startswith("bad_")}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_runs_and_has_no_finding(ran, name):
    job = ran[name]
    assert job.result.returncode == 0, job.result.stderr
    assert "No cause found" in job.gpushim("explain", job.trace_dir).stdout


@pytest.mark.parametrize("name", HEALTHY)
def test_no_call_of_a_healthy_job_is_said_to_break_a_limit(ran, name):
    passed = [call for call in ran[name].check() if call["status"] == 0]
    assert [finding["summary"] for call in passed for finding in call["findings"] if finding["grade"] == "proven"] == []


@pytest.mark.parametrize("name", CAUSES)
def test_the_true_cause_comes_first(ran, name):
    job = ran[name]
    assert job.result.returncode != 0
    assert_true_cause(name, job.root_cause())


def test_a_compiled_program_is_shown_the_line_that_launched(ran):
    job = ran["bad_runtime_launch"]
    assert re.search(r"at +\S*fill\.cu:2 in main", job.gpushim("explain", job.trace_dir, status=1).stdout)


def test_a_failure_that_no_recorded_call_shows_gets_the_facts_and_no_guess(ran):
    job = ran["silent_ordinal"]
    assert re.search(r"exited with status 1\. It saw \d GPU", job.gpushim("explain", job.trace_dir).stdout)


@pytest.mark.parametrize("name", SEEDED)
def test_the_shim_changes_no_number(ran, name):
    assert "0x" in ran[name].result.stdout
    assert ran[name].result.stdout == ran[f"bare {name}"].result.stdout


def merged(counts):
    total = collections.Counter()
    for name, count in counts:
        total[re.sub(r"(_v\d+)?(_pt[sd][sz])?$", "", name)] += int(count)
    return total


@pytest.mark.parametrize("name", COUNTED)
def test_every_call_is_counted_once(ran, name):
    job, table = ran[name], (ROOT / "common/api/functions.txt").read_text()
    wrapped = merged((function, 1) for function in re.findall(r"^cu\w+", table, re.MULTILINE))
    theirs = merged(map(str.split, (job.folder.parent / f"{name}.counts").read_text().splitlines()))
    stats = map(json.loads, job.gpushim("stats", "--json", job.trace_dir).stdout.splitlines())
    ours = merged((entry["function"], entry["calls"]) for entry in stats)
    differences = {key: (ours[key], theirs[key]) for key in wrapped if ours[key] != theirs[key]}
    assert ours.total() > 1000
    if name == "ok_jax":  # it times kernels to choose among them, and polls from threads of its own
        assert abs(ours.total() / sum(theirs[key] for key in wrapped) - 1) < 0.1, differences
    else:
        assert differences == {}
