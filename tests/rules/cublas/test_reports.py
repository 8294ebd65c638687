"""Failures that users reported, each through `explain`, on simulated libraries that return the reported status."""

from dataclasses import replace

import pytest

from measured import verdicts
from measured.rows import Outcome
from rules.cublas.cases import INVALID_VALUE, NOT_SUPPORTED, N, T, gemm, matmul, root_cause, simulate
from support.findings import assert_finding

BF16_BATCH = gemm("cublasGemmStridedBatchedEx", "R_16BF", batch=3)
VOCABULARY = gemm(inputs="R_8I", output="R_32I", compute="32I", m=51866, n=24, k=1280)


@pytest.mark.fires("cublas.gemm.old-gpu")
@pytest.mark.parametrize(
    ("name", "cc", "cublas"),
    [("GeForce GTX TITAN X", "5.2", "12.4.5"), ("Tesla P100", "6.0", "11.11.3"), ("Tesla P100", "6.0", None)],
)
def test_bf16_on_an_old_gpu(job, name, cc, cublas):
    """The P100 is pytorch#57773."""
    finding = root_cause(simulate(job, cublas, name=name, cc=cc), BF16_BATCH, NOT_SUPPORTED)
    assert_finding(finding, "cublas.gemm.old-gpu", "likely", "bf16", name, cc)
    assert "Turn bf16 off" in finding["fix"]
    assert "8.0" not in finding["summary"] + finding["fix"] + finding["source"]


@pytest.mark.spares("cublas.gemm.old-gpu")
def test_bf16_is_not_blamed_where_it_is_known_to_pass(job):
    assert root_cause(job.simulate(cc="7.5"), BF16_BATCH, NOT_SUPPORTED)["grade"] == "unexplained"


def test_a_bad_gemm_for_each_algorithm_and_then_a_good_one(sim_job):
    """jax#304"""
    bad = gemm(transa=N, transb=T, m=384, n=96, k=8192, lda=96, ldb=384, ldc=384)
    tries = [(replace(bad, algo=algo), Outcome(INVALID_VALUE)) for algo in range(-1, 24)]
    verdicts.run(sim_job, [*tries, (gemm(transa=N, transb=T, m=96, n=384, k=8192), Outcome())])
    report = sim_job.explain()
    assert report["findings"] == []
    (entry,) = report["routine"]
    assert_finding(entry, "cublas.gemm.leading-dimension", "proven", "lda is 96", "m = 384")
    assert entry["count"] == len(tries)


def test_an_input_with_one_feature_too_few(sim_job):
    """pytorch#64920"""
    finding = root_cause(sim_job, gemm("cublasSgemm_v2", m=64, n=16, k=128, ldb=127), INVALID_VALUE)
    assert_finding(finding, "cublas.gemm.leading-dimension", "proven", "ldb is 127", "k = 128")
    assert "127 features where 128 are expected" in finding["fix"]


def test_an_int8_vocabulary_that_is_not_a_multiple_of_four(job):
    """CTranslate2#1937"""
    finding = root_cause(job.simulate(cc="12.0"), VOCABULARY, NOT_SUPPORTED)
    assert_finding(finding, "cublas.int8.size", "likely", "m is 51,866", "multiple of 4")
    assert "51,868" in finding["fix"]


def test_that_vocabulary_is_not_mentioned_where_it_passes(sim_job):
    assert verdicts.judge(sim_job, [(VOCABULARY, Outcome())])[0].findings == []


def test_arrays_of_three_pointers_side_by_side(job):
    """FasterTransformer#149"""
    row = gemm("cublasGemmBatchedEx", "R_16F", transa=N, m=1024, n=400, k=1024, batch=3, changes="B+24 C+48")
    finding = root_cause(simulate(job, "11.11.3", cc="7.0"), row, NOT_SUPPORTED)
    assert_finding(finding, "cublas.gemm.pointer-array-alignment", "likely", "Barray", "8 bytes", "16")


@pytest.mark.parametrize(
    "shape", [{"m": 32, "k": 10}, {"m": 32, "k": 10, "transa": N, "transb": T}, {"m": 10, "k": 32}], ids=str
)
def test_an_fp8_operand_of_32_by_10(sim_job, shape):
    """TransformerEngine#2261"""
    finding = root_cause(sim_job, matmul("R_8F_E4M3", "R_16BF", **shape), NOT_SUPPORTED)
    assert_finding(finding, "cublas.fp8.alignment", "proven", " is 10,", "16")
    assert "to 16" in finding["fix"]


def test_an_operand_that_is_less_aligned_than_the_default_preference(sim_job):
    """pytorch#92201"""
    finding = root_cause(sim_job, matmul("R_16F", A_offset=2), Outcome(0, 1, NOT_SUPPORTED))
    assert_finding(finding, "cublas.lt.algorithm-alignment", "likely", "A (0x", "only 2 bytes", "was told 256")
    assert "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES to 2" in finding["fix"]
