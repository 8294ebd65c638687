"""The shim's session with the real NVML. tests/shim/test_nvml.py has the same on the simulated one."""

import sys

import pytest

from gpu.jobs.common import RUN_JOB
from gpu.jobs.machine import NVML_USES
from shim.common import run_unchanged

# A job that listens for Xids would get those of the tests beside it.
USES = [
    pytest.param(steps, marks=[pytest.mark.whole_gpu] if "xid" in steps else [])
    for steps in NVML_USES
    if not steps.startswith("init listen")
]


@pytest.mark.parametrize("steps", USES)
def test_a_job_that_uses_nvml_gets_the_same_answers(job, steps):
    result = run_unchanged(job, sys.executable, RUN_JOB, "ok_nvml_user", env={"NVML_STEPS": steps})
    assert ("xid (0, 13)" in result.stdout) == ("xid" in steps)
