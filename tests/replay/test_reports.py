"""The outcome of a replay in the reports of `run` and `explain`."""

import os
import pty
import sys

from replay.common import OVERSIZED, PYTHON_PATH, on_real_cudnn, record
from support.paths import GPUSHIM

JOB = [sys.executable, "-c", f"from simgpu import *; raise SystemExit(3 if {OVERSIZED} else 0)"]


def test_run_reports_the_fix_and_keeps_the_jobs_status(job):
    report = on_real_cudnn(job).gpushim("run", "--", *JOB, env={"PYTHONPATH": PYTHON_PATH}, status=3).stderr
    assert "passes with dimA[0] = 524287" in report
    assert "m_is_large_tensor" in report
    assert len(job.traces()) == 1, "the replay must not record itself"


def test_run_can_do_without(job):
    result = on_real_cudnn(job).gpushim("run", "--no-replay", *JOB, env={"PYTHONPATH": PYTHON_PATH}, status=3)
    assert "cudnn.tensor.span" in result.stderr
    assert "fails again" not in result.stderr


def test_explain_replays_only_on_request(job):
    record(on_real_cudnn(job), OVERSIZED)
    assert "replay" not in job.root_cause()
    outcome, [alone] = job.root_cause("--replay")["replay"], job.replay()
    assert outcome | {"search": None} == alone | {"search": None}
    assert f"  replay  {alone['summary']}\n" in job.gpushim("explain", "--replay", status=1).stdout


def test_progress_is_shown_on_a_terminal_and_nowhere_else(sim_job):
    record(sim_job, "context(); gemm_ex(new(cublas.cublasCreate_v2), lda=1)")
    slow = {"SIM_FAULTS": "cublasGemmEx=hang,from=2", "TERM": "xterm"}
    ours, terminal = pty.openpty()
    quiet = sim_job.start(GPUSHIM, "replay", "--time-limit", 2, env=slow, shim=False)
    sim_job.gpushim("replay", "--time-limit", 2, env=slow, stderr=terminal)
    os.close(terminal)
    assert "searching for a fix" in os.read(ours, 65536).decode()
    os.close(ours)
    assert quiet.communicate()[1] == ""


def test_where_no_rule_fits_the_tested_change_becomes_the_advice(job):
    record(job.simulate(gemm_m_multiple=8), "context(); gemm_ex(new(cublas.cublasCreate_v2), m=50)")
    finding = job.root_cause("--replay")
    assert (finding["grade"], finding["fix"]) == ("unexplained", "Make the call with m = 56.")
