"""Replay, its fixes and its reproducers on a real GPU."""

import sys

import pytest

from gpu.jobs.common import RUN_JOB
from replay import sample
from replay.common import build_reproducer, record


def replay_job(job, name):
    job.run(sys.executable, RUN_JOB, name, status=1)
    outcome = job.replay("--recorded-libs", "--memory", "4G")[0]
    assert (outcome["reproduced"], outcome["status"]) == (True, outcome["call"]["status"]), outcome["summary"]
    assert outcome["fix"], outcome["summary"]
    return outcome


def run_reproducer(job):
    build_reproducer(job)
    return job.run("./repro", shim=False, status=1).stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("bad_softmax_huge", {"dimA": [(2**31 - 1) // 9000, 9000, 1, 1]}),
        ("bad_lstm_long", {"maxSeqLength": 65535, "seqLengthArray": [65535]}),
        ("bad_lda", {"lda": 64}),
        ("bad_context_flags", {"flags": 2}),
        ("bad_fft_empty", {"batch": 1}),
    ],
)
def test_a_job_is_replayed_mended_and_reproduced(job, name, changed):
    outcome = replay_job(job, name)
    assert outcome["fix"]["args"] == changed
    assert run_reproducer(job) == f"{outcome['call']['function']} returned {outcome['call']['status_name']}"


def test_the_largest_batch_of_a_batch_norm_is_found(job):
    batch = replay_job(job, "bad_batchnorm")["fix"]["args"]["xDesc"]["dimA"][0]
    assert run_reproducer(job) == "cudnnBatchNormalizationForwardInference returned CUDNN_STATUS_NOT_SUPPORTED"
    normalise = """
        import sys, torch
        ones = torch.ones(4, device="cuda")
        for batch in map(int, sys.argv[1:]):
            torch.cudnn_batch_norm(ones.repeat(batch, 1), ones, ones, ones.clone(), ones.clone(), False, 0.1, 1e-5)
            print(batch)
    """
    assert job.python(normalise, batch, batch + 1, shim=False, status=1).stdout.split() == [str(batch)]


def test_an_int8_product_is_padded_to_what_pytorch_then_accepts(job):
    rows = replay_job(job, "bad_int_mm")["fix"]["args"]["Bdesc"]["cols"]
    assert run_reproducer(job) == "cublasLtMatmul returned CUBLAS_STATUS_NOT_SUPPORTED"
    multiply = """
        import sys, torch
        a, b = (torch.ones(shape, device="cuda", dtype=torch.int8) for shape in ((int(sys.argv[1]), 16), (16, 32)))
        print(int(torch._int_mm(a, b).sum()))
    """
    assert int(job.python(multiply, rows, shim=False).stdout) == rows * 16 * 32


def test_a_convolution_without_an_engine_gets_one(job):
    outcome = replay_job(job, "bad_conv_no_engine")
    assert outcome["found_nothing"]
    assert "type" in outcome["fix"]["kinds"]
    assert run_reproducer(job) == "cudnnBackendGetAttribute returned CUDNN_STATUS_SUCCESS and found 0"


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("convolution_algorithm", "algorithm"),
        ("convolution_result", "value"),
        ("convolution_channels", "value"),
        ("convolution_int8", "padding + layout"),
        ("softmax_shapes", "value"),
        ("softmax_types", "type"),
        ("pooling_channels", "value"),
        ("lstm_workspace", "workspace"),
        ("device_factors", "leading dimension"),
        ("pointer_arrays", "leading dimension"),
        ("groups", "leading dimension"),
        ("vector_product", "leading dimension"),
        ("matmul_shapes", "value"),
    ],
)
def test_each_form_of_call_is_mended_and_reproduced(job, call, kind):
    record(job, f"context(); {call}()")
    [outcome] = job.replay("--recorded-libs")
    assert outcome["reproduced"] is True, outcome["summary"]
    assert " + ".join(outcome["fix"]["kinds"]) == kind, outcome["summary"]
    assert run_reproducer(job).endswith(f" returned {outcome['status_name']}")


def test_a_plan_is_rebuilt_from_the_heuristic_that_gave_its_engine(job):
    record(job, "context(); plan_finalized_twice()")
    [outcome] = job.replay("--recorded-libs", "--no-search")
    assert outcome["reproduced"] is True, outcome["summary"]
    assert run_reproducer(job) == f"cudnnBackendFinalize returned {outcome['status_name']}"


def test_a_call_that_failed_in_a_dead_context_passes_in_a_clean_process(job):
    report = job.gpushim("run", sys.executable, RUN_JOB, "bad_sticky_cold", status=None).stderr
    assert "the arguments are fine, and the cause lies in the job's state or environment" in report


def test_sampled_failing_rows_fail_again_and_get_a_fix():
    results = sample.replay_sample(200)
    report = sample.report(results)
    print(report)
    assert sum(result.fails_again for result in results) >= 198, report
    assert sum(bool(result.replay["fix"]) for result in results) >= 180, report
