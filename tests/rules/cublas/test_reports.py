"""Failures that users reported, each through `explain`, on simulated libraries that return the reported status."""

import pytest

from rules.cublas.cases import INVALID_VALUE, NOT_SUPPORTED, assert_finding, gemm, root_cause

BF16_BATCH = gemm("cublasGemmStridedBatchedEx", "R_16BF", batch=3)


@pytest.mark.fires("cublas.gemm.old-gpu")
@pytest.mark.parametrize(("name", "cc"), [("GeForce GTX TITAN X", "5.2"), ("Tesla P100", "6.0")])
def test_bf16_on_an_old_gpu(job, name, cc):
    """The second is pytorch#57773."""
    finding = root_cause(job.simulate(name=name, cc=cc), BF16_BATCH, NOT_SUPPORTED)
    assert_finding(finding, "cublas.gemm.old-gpu", "likely", "bf16", name, cc)
    assert "Turn bf16 off" in finding["fix"]
    assert "8.0" not in finding["summary"] + finding["fix"] + finding["source"]


@pytest.mark.spares("cublas.gemm.old-gpu")
def test_bf16_is_not_blamed_where_it_is_known_to_pass(job):
    assert root_cause(job.simulate(cc="7.5"), BF16_BATCH, NOT_SUPPORTED)["grade"] == "unexplained"


@pytest.mark.fires("cublas.gemm.leading-dimension")
def test_an_input_with_one_feature_too_few(sim_job):
    """pytorch#64920"""
    finding = root_cause(sim_job, gemm("cublasSgemm_v2", m=64, n=16, k=128, ldb=127), INVALID_VALUE)
    assert_finding(finding, "cublas.gemm.leading-dimension", "proven", "ldb is 127", "k = 128")
    assert "127 features where 128 are expected" in finding["fix"]
