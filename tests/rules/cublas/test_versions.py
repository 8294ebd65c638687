"""cuBLAS releases against GPUs, on simulated libraries."""

import signal
import sys

import pytest

from rules.cublas.cases import ARCH_MISMATCH, NOT_SUPPORTED, N, gemm, matmul, root_cause, simulate
from support.findings import assert_finding

CRASHING_GEMM = """
import os, signal
from simgpu import *
context()
on_call("cublasGemmEx", lambda: os.kill(os.getpid(), signal.{}))
gemm_ex(new(cublas.cublasCreate_v2))
"""


def failed_create(job, cublas, cc):
    simulate(job, cublas, cc=cc, faults=f"cublasCreate_v2={ARCH_MISMATCH}")
    job.python("from simgpu import *\ncontext()\ncublas.cublasCreate_v2(byref(c_void_p()))")
    return job.root_cause()


@pytest.mark.fires("cublas.version.dropped-gpu")
@pytest.mark.parametrize(("cublas", "cc", "least", "cuda"), [(None, "7.0", "7.5", 12), ("12.4.5", "3.7", "5.0", 11)])
def test_a_gpu_that_the_release_dropped(job, cublas, cc, least, cuda):
    finding = failed_create(job, cublas, cc)
    assert_finding(finding, "cublas.version.dropped-gpu", "proven", f"capability {least} or later", cc)
    assert f"CUDA {cuda}" in finding["fix"]


@pytest.mark.spares("cublas.version.dropped-gpu")
@pytest.mark.parametrize(("cublas", "cc"), [(None, "7.5"), ("12.4.5", "5.0")])
def test_the_oldest_gpu_of_a_release(job, cublas, cc):
    assert failed_create(job, cublas, cc)["grade"] == "unexplained"


@pytest.mark.fires("cublas.gemm.old-gpu")
def test_gemm_ex_on_kepler(job):
    finding = root_cause(simulate(job, "11.11.3", cc="3.7"), gemm(), ARCH_MISMATCH)
    assert_finding(finding, "cublas.gemm.old-gpu", "proven", "cublasGemmEx needs compute capability 5.0", "3.7")


@pytest.mark.fires("cublas.version.new-gpu")
def test_a_gpu_that_is_newer_than_the_release(job):
    finding = root_cause(simulate(job, "12.4.5", cc="12.0"), gemm(), NOT_SUPPORTED)
    assert_finding(finding, "cublas.version.new-gpu", "likely", "cuBLAS 12.4.5", "12.0", "12.8")


@pytest.mark.spares("cublas.version.new-gpu")
def test_the_first_release_for_a_gpu(job):
    assert root_cause(simulate(job, "11.11.3", cc="9.0"), gemm(), NOT_SUPPORTED)["grade"] == "unexplained"


@pytest.mark.spares("cublas.fp8.layout")
def test_fp8_takes_any_layout_on_compute_capability_10(job):
    row = matmul("R_8F_E4M3", "R_16BF", transa=N)
    assert root_cause(job.simulate(cc="10.0"), row, NOT_SUPPORTED)["grade"] == "unexplained"


def crash(job, cublas, name, by=signal.SIGFPE):
    simulate(job, cublas, name=name)
    job.gpushim("run", "--", sys.executable, "-c", CRASHING_GEMM.format(by.name), status=None)
    return job.root_cause()


@pytest.mark.fires("cublas.version.h20-crash")
def test_a_floating_point_exception_on_the_h20(job):
    assert_finding(crash(job, "12.1.3", "NVIDIA H20"), "cublas.version.h20-crash", "likely", "12.1.3", "NVIDIA H20")


@pytest.mark.spares("cublas.version.h20-crash")
@pytest.mark.parametrize(
    "setting", [("12.4.5", "NVIDIA H20"), ("12.1.3", "NVIDIA H200"), ("12.1.3", "NVIDIA H20", signal.SIGSEGV)], ids=str
)
def test_other_crashes_are_not_that_one(job, setting):
    assert crash(job, *setting)["rule"] == "call.crashed"
