"""A tensor too large for real cuDNN, from the job to the report."""

import sys

import pytest

from shim.common import SCORES, TOO_LARGE, steps
from support import real
from support.paths import ROOT, TESTS


def oversized_tensor_job(language, major):
    if language == "C":
        return steps(major), "scores=524287", TOO_LARGE, "exit=1"
    if language == "Python":
        return sys.executable, ROOT / "examples/attention.py", real.cudnn(major)
    return real.julia(), "--startup-file=no", TESTS / "programs/softmax.jl", real.cudnn(major)


def digits(text):
    return text.replace(",", "")


@pytest.mark.parametrize("language", ["C", "Python", "Julia"])
@pytest.mark.parametrize(("major", "status"), [(8, 9), (9, 3000)])
def test_a_tensor_of_two_to_the_31_elements_on_real_cudnn(job, language, major, status):
    job.run(*oversized_tensor_job(language, major), status=1)
    [finding] = job.explain()["findings"]
    assert (finding["rule"], finding["grade"]) == ("cudnn.tensor.span", "proven")
    assert "2147483648" in digits(finding["summary"])
    assert "2147483647" in digits(finding["summary"])
    call = finding["call"]
    assert (call["function"], call["args"]["dimA"]) == (SCORES, [524288, 4096, 1, 1])
    assert (call["status"], call["status_name"]) == (status, "CUDNN_STATUS_NOT_SUPPORTED")


def test_the_largest_tensor_that_fits_is_no_error(job):
    job.run(steps(9), "scores=524287")
    job.gpushim("explain", job.trace_dir, status=0)
