"""Rules that depend on what the job did before the failing call, on simulated libraries."""

import pytest

from measured import verdicts
from measured.rows import Outcome
from rules.cublas.cases import INVALID_VALUE, NOT_SUPPORTED, N, T, matmul, root_cause
from support.findings import assert_finding

TWO_HANDLES = """
import sys
from simgpu import *
context()
kept, gone = new(cublas.cublasCreate_v2), new(cublas.cublasCreate_v2)
ok(cublas.cublasDestroy_v2(gone))
inject("cublasGemmEx=1")
gemm_ex(globals()[sys.argv[1]])
"""


@pytest.mark.fires("cublas.handle.destroyed")
def test_a_handle_that_was_destroyed(sim_job):
    sim_job.python(TWO_HANDLES, "gone")
    assert_finding(sim_job.root_cause(), "cublas.handle.destroyed", "likely", "cublasGemmEx", "destroyed")


@pytest.mark.spares("cublas.handle.destroyed")
def test_a_handle_that_outlives_another(sim_job):
    sim_job.python(TWO_HANDLES, "kept")
    assert sim_job.root_cause()["grade"] == "unexplained"


def test_a_null_factor_is_named_when_the_library_crashes_on_it(job):
    job.simulate(faults="cublasGemmEx=crash")
    job.python("from simgpu import *\ncontext()\ngemm_ex(new(cublas.cublasCreate_v2), alpha=0)", status=None)
    assert_finding(job.root_cause(), "cublas.argument.null", "proven", "alpha of cublasGemmEx is NULL")


@pytest.mark.fires("cublas.lt.no-algorithm")
def test_a_query_that_finds_nothing(sim_job):
    finding = root_cause(sim_job, matmul("R_16F", m=48), Outcome(0, 0))
    assert_finding(finding, "cublas.lt.no-algorithm", "unexplained", "TN", "fp16", "m = 48")


@pytest.mark.spares("cublas.lt.no-algorithm")
def test_a_query_that_finds_one(sim_job):
    assert verdicts.judge(sim_job, [(matmul("R_16F"), Outcome(0, 1, 0))])[0].findings == []


def test_a_query_that_finds_nothing_gets_the_cause_but_no_proof(sim_job):
    finding = root_cause(sim_job, matmul("R_8F_E4M3", "R_16BF", k=24), Outcome(0, 0))
    assert_finding(finding, "cublas.fp8.alignment", "likely", "k is 24")


def test_each_matmul_is_held_against_its_own_query(sim_job):
    told = [2, 8, 8, 2, 256]
    rows = [matmul("R_16F", A_offset=2, changes=f"preference.MIN_ALIGNMENT_A_BYTES={value}") for value in told]
    judged = verdicts.judge(sim_job, [(row, Outcome(0, 1, NOT_SUPPORTED)) for row in rows])
    said = [verdict.findings[0]["summary"].partition("was told ")[2] for verdict in judged]
    assert said == ["", "8", "8", "", "256"]


TRANSFORM = """
import sys
from simgpu import *
transa, rows, columns, result_type = map(int, sys.argv[1:])
context()
operation = new(cublasLt.cublasLtMatrixTransformDescCreate, 0)
ok(cublasLt.cublasLtMatrixTransformDescSetAttribute(operation, 2, [transa], 4))
source = new(cublasLt.cublasLtMatrixLayoutCreate, 0, 32, 16, 32)
result = new(cublasLt.cublasLtMatrixLayoutCreate, result_type, rows, columns, rows)
handle = new(cublasLt.cublasLtCreate)
cublasLt.cublasLtMatrixTransform(handle, operation, ONE, alloc(), source, ZERO, 0, 0, alloc(), result, 0)
"""


def failed_transform(job, status, *arguments):
    job.simulate(faults=f"cublasLtMatrixTransform={status}").python(TRANSFORM, *arguments)
    return job.root_cause()


@pytest.mark.fires("cublas.lt.transform")
def test_a_transform_into_another_shape(job):
    finding = failed_transform(job, INVALID_VALUE, N, 16, 32, 0)
    assert_finding(finding, "cublas.lt.transform", "proven", "A is 32 by 16, but C is 16 by 32")


def test_a_transform_into_fp8(job):
    assert_finding(failed_transform(job, NOT_SUPPORTED, N, 32, 16, 28), "cublas.lt.transform", "likely", "fp8 e4m3")


@pytest.mark.spares("cublas.lt.transform")
def test_a_transform_that_transposes(job):
    assert failed_transform(job, INVALID_VALUE, T, 16, 32, 0)["grade"] == "unexplained"


@pytest.mark.parametrize(("offset", "overruns"), [(16384, False), (16388, True)])
def test_a_fault_after_a_gemm_that_runs_past_its_buffer(job, offset, overruns):
    job.simulate(faulting_kernel="sim_gemm").python(f"""
        from simgpu import *
        context()
        gemm_ex(new(cublas.cublasCreate_v2), B=alloc(32768) + {offset})
        cuda.cuCtxSynchronize()
    """)
    finding = job.root_cause()
    assert finding["rule"] == "context.dead"
    assert ("B needs 16,384 bytes, but has 16,380" in finding["summary"]) == overruns
    assert ("needs" in finding["summary"]) == overruns
