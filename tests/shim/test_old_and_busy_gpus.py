"""A GPU too old for bf16 and one in exclusive mode, both simulated, from the job to the report."""

import pytest

from shim.common import BF16_GEMM, CONTEXTS


def test_bf16_on_a_simulated_old_gpu(job):
    job.simulate(cc="5.2", name="GeForce GTX TITAN X").python(BF16_GEMM)
    finding = job.root_cause()
    assert (finding["rule"], finding["grade"]) == ("cublas.gemm.old-gpu", "likely")
    assert "5.2" in finding["summary"]
    assert "GeForce GTX TITAN X" in job.gpushim("explain", job.trace_dir, status=1).stdout


def test_bf16_is_not_blamed_on_a_gpu_that_can_run_it(job):
    job.simulate(cc="7.5", faults="cublasGemmStridedBatchedEx=15").python(BF16_GEMM)
    finding = job.root_cause()
    assert finding["rule"] != "cublas.gemm.old-gpu"
    assert finding["grade"] != "proven"


@pytest.mark.parametrize("status", [46, 101, 999])
def test_a_simulated_exclusive_gpu_held_by_another_process(job, status):
    job.simulate(compute_mode=3, holders="4242:julia:300", busy_status=status).python(CONTEXTS, 0)
    finding = job.root_cause()
    assert (finding["rule"], finding["call"]["status"]) == ("context.exclusive", status)
    assert "4242" in finding["summary"]
    assert "julia" in finding["summary"]


def test_a_simulated_exclusive_gpu_held_by_the_job_itself(job):
    job.simulate(compute_mode=3, busy_status=101).python(CONTEXTS, 0, 0)
    finding = job.root_cause()
    assert finding["rule"] == "context.exclusive"
    assert "this process" in finding["summary"]
    assert [(call["function"], call["status"]) for call in finding["causes"]] == [("cuCtxCreate_v2", 0)]


def test_a_bad_ordinal_is_not_blamed_on_exclusive_mode(job):
    job.simulate(compute_mode=3, holders="4242:julia:300").python(CONTEXTS, 1)
    assert job.root_cause()["rule"] != "context.exclusive"
