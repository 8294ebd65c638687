"""`doctor`, and jobs that fall back to the CPU, on a healthy GPU that each scene takes away in another way."""

import fcntl
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu import runs
from support.findings import assert_finding
from support.job import Job
from support.paths import TESTS
from support.stub import old_nvjitlink_in, stub_driver_in

JOBS = TESTS / "wheels/jobs.py"
DOCTOR = "doctor", "--json", "--timeout", "60s"
WITH_PYTHON = *DOCTOR, "--", sys.executable


def in_front(folder):
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Each scene's finished `Job`, with its `result`. They run side by side."""
    base = tmp_path_factory.mktemp("no_gpu")
    stub, shadowed = in_front(stub_driver_in(base)), in_front(old_nvjitlink_in(base).parent)
    run = "run", "--no-replay", sys.executable, JOBS
    commands = {
        "machine": (DOCTOR, {}),
        "packages": (WITH_PYTHON, {}),
        "hidden": (DOCTOR, {"CUDA_VISIBLE_DEVICES": ""}),
        "stub": (DOCTOR, stub),
        "shadowed": (WITH_PYTHON, shadowed),
        "jax_shadowed": ((*run, "jax_falls_back"), shadowed),
        "jax_shadowed_only_cuda": ((*run, "jax_falls_back"), {**shadowed, "JAX_PLATFORMS": "cuda"}),
        "jax_on_gpu": ((*run, "jax_falls_back"), {}),
        "jax_hidden_on_purpose": ((*run, "jax_falls_back"), {"CUDA_VISIBLE_DEVICES": ""}),
        "torch_wrong_number": ((*run, "torch_falls_back"), {"CUDA_VISIBLE_DEVICES": "63"}),
    }

    def play(name):
        (base / name).mkdir()
        job, (words, env) = Job(base / name), commands[name]
        env = {**env, "GPUSHIM_QUIET": None, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        job.result = job.gpushim(*words, env=env, status=None)
        runs.keep_as_fixture(job, "wheels_on_gpu", name, calls=5)
        return name, job

    with runs.gpu_lock(fcntl.LOCK_SH), ThreadPoolExecutor(len(commands)) as pool:
        return dict(pool.map(play, commands))


@pytest.mark.parametrize("scene", ["machine", "packages"])
def test_doctor_is_clean(scenes, scene):
    report = json.loads(scenes[scene].result.stdout)
    assert (report["findings"], scenes[scene].result.returncode) == ([], 0)
    assert report["gpus"][0]["visible"]
    working = {package["module"] for package in report["packages"] if package["finds_gpu"]}
    assert working >= ({"torch", "jax", "cupy"} if scene == "packages" else set())


@pytest.mark.parametrize(
    ("scene", "rule", "words"),
    [
        ("hidden", "device.hidden", "CUDA_VISIBLE"),
        ("stub", "driver.stub", "stub"),
        ("shadowed", "library.unloaded", "nvJitLink"),
    ],
)
def test_doctor_says_why(scenes, scene, rule, words):
    findings = json.loads(scenes[scene].result.stdout)["findings"]
    assert findings
    for finding in findings:
        assert_finding(finding, rule, finding["grade"], words)


@pytest.mark.parametrize(
    ("scene", "rule"),
    [
        ("jax_shadowed", "library.unloaded"),
        ("torch_wrong_number", "device.hidden"),
        ("jax_on_gpu", None),
        ("jax_hidden_on_purpose", None),
    ],
)
def test_run_warns_once_of_a_fall_back(scenes, scene, rule):
    result = scenes[scene].result
    said = [line.split()[1] for line in result.stderr.splitlines() if line.startswith("gpushim:")]
    assert (result.returncode, said) == (0, [f"warning[{rule}]:"] if rule else [])


@pytest.mark.parametrize(("scene", "grade"), [("jax_shadowed", "warning"), ("jax_shadowed_only_cuda", "proven")])
def test_the_folder_that_shadows_a_library_is_named(scenes, scene, grade):
    finding = scenes[scene].root_cause()
    assert_finding(finding, "library.unloaded", grade, "libcusparse", "libnvJitLink")
    assert "/sdk out of LD_LIBRARY_PATH" in finding["fix"]
