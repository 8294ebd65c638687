"""What the lean level logs, and what the commands say of the rest. tests/rules/scenes.py compares its findings."""

import pytest

from replay.common import fix_of
from support import api

STEP = """
    from simgpu import *
    handle = new(cublas.cublasCreate_v2)
    fill = kernel("fill")
    for _ in range(10):
        cuda.cuCtxGetDevice(byref(c_int()))
        tensor4d(1, 2, 3, 4)
        gemm_ex(handle)
        launch(fill)
    new(cuda.cuCtxCreate_v2, 0, 0)
"""


@pytest.fixture
def lean_job(sim_job):
    sim_job.env["GPUSHIM_RECORD"] = "lean"
    return sim_job


def test_the_three_core_families_are_logged_and_launches_are_only_counted(lean_job):
    lean_job.python(STEP)
    logged = [call["function"] for call in lean_job.dump()]
    assert [logged.count(name) for name in ("cudnnSetTensor4dDescriptor", "cublasGemmEx", "cuCtxCreate_v2")] == [
        10,
        10,
        1,
    ]
    assert "cuLaunchKernel" not in logged
    counts = {line["function"]: line["calls"] for line in lean_job.lines("stats")}
    assert (counts["cuLaunchKernel"], "cuCtxGetDevice" in counts) == (20, False)


def test_no_member_of_those_families_is_left_out():
    core = [
        name
        for name in api.functions()
        if name.startswith("cuCtxCreate")
        or ("gemm" in name.lower() and name.startswith("cublas") and name.endswith("Ex"))
    ]
    core += [name for name in api.functions() if name.startswith("cudnnSet") and "Descriptor" in name]
    assert len(core) >= 40
    assert [name for name in core if any(flag.startswith("lean=") for flag in api.functions()[name].flags)] == []


@pytest.mark.parametrize("command", ["dump", "check", "stats", "export", "env"])
def test_a_command_says_what_the_trace_lacks(lean_job, command):
    lean_job.python(STEP)
    result = lean_job.gpushim(command, status=None)
    assert "lean" in result.stdout + result.stderr


def test_replay_works_on_it(lean_job):
    assert fix_of(lean_job, "gemm_ex(new(cublas.cublasCreate_v2), lda=63)")["args"] == {"lda": 64}
