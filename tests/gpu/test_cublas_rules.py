"""The cuBLAS rules against the real library, on new rows. GPUSHIM_TEST_SEED repeats a run; -s prints the figures."""

import ctypes
import os
import random

import pytest

from measured import accuracy, verdicts
from measured.generate import GENERATORS
from measured.rows import Blas, Gemm, Matmul, Outcome
from rules.cublas.boundaries import BOUNDARIES
from support.job import Job

SEED = int(os.environ.get("GPUSHIM_TEST_SEED", random.randrange(10**6)))
ROWS = 2000


@pytest.fixture(scope="module", autouse=True)
def capability():
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("there is no NVIDIA driver")
    major, minor = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0):
        pytest.skip("there is no GPU")
    return major.value, minor.value


def judge_on_gpu(job, rows):
    return verdicts.judge(job, [(row, Outcome()) for row in rows], forced=False)


@pytest.mark.parametrize("name", GENERATORS)
def test_new_rows(job, tmp_path_factory, name):
    judged = judge_on_gpu(job, GENERATORS[name](SEED, ROWS))
    coverage = accuracy.Coverage.of(judged)
    simulated = Job(tmp_path_factory.mktemp("simulated")).simulate()
    wrong = accuracy.wrongly_proven(simulated, [(verdict.row, verdict.outcome) for verdict in judged])
    print(f"\n{name}, seed {SEED}: {len(wrong)} wrongly proven; {coverage}")
    assert coverage.rate >= accuracy.LEAST_EXPLAINED, f"seed {SEED}: {coverage}"
    assert [(verdict.row, verdict.rules("proven")) for verdict in wrong[:5]] == [], f"seed {SEED}"
    assert [verdict.row for verdict in judged if not verdict.outcome.failed and verdict.rules("proven", "likely")] == []


@pytest.mark.parametrize("kind", [Gemm, Matmul, Blas])
def test_each_boundary_is_where_the_library_has_it(job, capability, kind):
    if capability != (9, 0):
        pytest.skip("the boundaries are those of compute capability 9.0")
    boundaries = [boundary for boundary in BOUNDARIES if boundary.real and isinstance(boundary.bad, kind)]
    judged = judge_on_gpu(job, [row for boundary in boundaries for row in (boundary.bad, boundary.good)])
    faults = []
    for boundary, bad, good in zip(boundaries, judged[::2], judged[1::2], strict=True):
        statuses = [(outcome.status, outcome.matmul_status or 0) for outcome in (bad.outcome, boundary.outcome)]
        if statuses[0] != statuses[1] or bad.rules(boundary.grade)[:1] != [boundary.rule]:
            faults.append(f"{boundary.rule}: {bad.row} gave {bad.outcome} and {bad.rules()}")
        if good.outcome.failed or good.findings:
            faults.append(f"{boundary.rule}: the legal {good.row} gave {good.outcome} and {good.rules()}")
    assert not faults, "\n".join(faults)
