"""cuDNN's releases against GPUs and data types, and its finer statuses. These rest on the simulated machine."""

import pytest

from rules.cudnn import backend, verdicts
from rules.cudnn.boundaries.backend_calls import create
from rules.cudnn.calls import BFLOAT16, HALF, set_tensor
from rules.cudnn.operations import elementwise, rnn


def findings(job, case, status, version="9.19.0", **machine):
    major = int(version[0])
    library = verdicts.simulate(job, major, version, **machine)
    (verdict,) = verdicts.judge(job, library, [case | {"inject": verdicts.status_in(major, status)}], "device")
    assert verdict.failed
    return verdict.findings


@pytest.mark.fires("cudnn.version.gpu")
@pytest.mark.parametrize(
    ("version", "cc", "says"),
    [
        ("9.12.0", 7.0, "since 9.11, cuDNN needs 7.5 or newer"),
        ("9.12.0", 3.7, "since 8.9, cuDNN needs 5.0 or newer"),
        ("8.9.7", 12.0, "which needs cuDNN 9.7.0 or newer"),
    ],
)
def test_a_gpu_outside_the_release_is_the_likely_cause(job, version, cc, says):
    first = findings(job, elementwise(), "EXECUTION_FAILED", version, cc=cc)[0]
    assert (first["rule"], first["grade"]) == ("cudnn.version.gpu", "likely")
    assert says in first["summary"]


@pytest.mark.spares("cudnn.version.gpu")
@pytest.mark.parametrize(
    ("case", "version", "cc"),
    [
        (elementwise(), "9.12.0", 7.5),
        (elementwise(), "9.10.2", 5.0),
        (elementwise(), "8.9.7", 9.0),
        (set_tensor(1, 1, 1), "9.12.0", 7.0),
    ],
)
def test_a_covered_gpu_or_a_call_that_needs_none_is_not_blamed_on_the_release(job, case, version, cc):
    assert [found["rule"] for found in findings(job, case, "NOT_SUPPORTED", version, cc=cc)] == ["call.unexplained"]


@pytest.mark.parametrize(("cc", "expected"), [("6.1", [("cudnn.version.gpu", "warning")]), ("6.1,8.6", [])])
def test_explain_warns_of_a_dropped_gpu_before_any_call_fails(job, cc, expected):
    verdicts.simulate(job, version="9.12.0", cc=cc, devices=len(cc.split(",")))
    job.python("from simgpu import *; context(); new(cudnn.cudnnCreate)")
    assert [(found["rule"], found["grade"]) for found in job.explain()["findings"]] == expected


BFLOAT16_GRAPH = backend.finalize(backend.graph(backend.convolve(type=BFLOAT16)))


@pytest.mark.fires("cudnn.type.old-gpu")
@pytest.mark.parametrize(
    ("case", "status", "cc", "grade"),
    [
        (elementwise(type=BFLOAT16), "ARCH_MISMATCH", 7.5, "proven"),
        (BFLOAT16_GRAPH, "NOT_SUPPORTED", 7.5, "likely"),
        (rnn(type=HALF), "NOT_SUPPORTED", 5.2, "proven"),
    ],
)
def test_a_type_that_the_gpu_lacks(job, case, status, cc, grade):
    first = findings(job, case, status, "9.10.2", cc=cc)[0]
    assert (first["rule"], first["grade"]) == ("cudnn.type.old-gpu", grade)
    assert f"compute capability {cc}" in first["summary"]


@pytest.mark.spares("cudnn.type.old-gpu")
@pytest.mark.parametrize(
    ("case", "cc"), [(elementwise(type=BFLOAT16), 8.0), (elementwise(type=HALF), 7.5), (rnn(type=HALF), 5.3)]
)
def test_a_type_that_the_gpu_has(job, case, cc):
    assert [found["rule"] for found in findings(job, case, "ARCH_MISMATCH", "9.10.2", cc=cc)] == ["call.unexplained"]


@pytest.mark.fires("cudnn.status")
def test_a_finer_status_is_put_into_words_when_no_rule_fits(job):
    (only,) = findings(job, elementwise(), "NOT_SUPPORTED_SHAPE")
    assert (only["rule"], only["grade"]) == ("cudnn.status", "likely")
    assert "it refuses the shapes" in only["summary"]


@pytest.mark.spares("cudnn.status")
def test_a_bare_status_stays_unexplained(job):
    assert [found["rule"] for found in findings(job, elementwise(), "NOT_SUPPORTED")] == ["call.unexplained"]


@pytest.mark.fires("cudnn.tensor.flat-nhwc")
@pytest.mark.spares("cudnn.tensor.flat-nhwc")
def test_an_nhwc_tensor_of_rank_2_is_the_likely_cause_only_in_that_form(job):
    """The real library answers these at random, so their status is forced."""
    cases = [set_tensor(4, 3, format=1), set_tensor(4, 3, 1, format=1), set_tensor(4, 3)]
    judged = verdicts.judge_forced(job, 9, [(case, 3000) for case in cases])
    assert [verdict.rules for verdict in judged] == [["cudnn.tensor.flat-nhwc"], *[["call.unexplained"]] * 2]


@pytest.mark.parametrize(
    ("version", "kind", "expected"),
    [
        ("8.4.1", "OPERATION_NORM_FORWARD", ("cudnn.version.feature", "proven")),
        ("8.9.7", "OPERATION_NORM_FORWARD", ("call.unexplained", "unexplained")),
        ("9.10.2", "OPERATION_SDPA_FWD", ("cudnn.version.feature", "likely")),
        ("9.19.0", "OPERATION_SDPA_FWD", ("call.unexplained", "unexplained")),
    ],
)
def test_a_descriptor_type_is_held_against_the_release_that_added_it(job, version, kind, expected):
    first = findings(job, create(kind), "ALLOC_FAILED", version)[0]
    assert (first["rule"], first["grade"]) == expected


def test_an_oversized_tensor_that_cudnn_lets_through_is_no_proof_of_why_it_failed(job):
    first = findings(job, set_tensor(2, 2**16, 2**15, 1), "NOT_SUPPORTED")[0]
    assert (first["rule"], first["grade"]) == ("cudnn.tensor.span", "likely")
