"""Rows that are short to write, and what the tests of this folder assert about them."""

from measured import verdicts
from measured.rows import Gemm, Matmul, Outcome
from support import sim

INVALID_VALUE, ARCH_MISMATCH, NOT_SUPPORTED = 7, 8, 15
N, T = 0, 1


def gemm(function="cublasGemmEx", inputs="R_32F", output=None, **fields):
    """Packed, unless a leading dimension is given."""
    row = Gemm(**fields)
    packed = {"lda": row.k if row.transa else row.m, "ldb": row.n if row.transb else row.k, "ldc": row.m}
    return Gemm(function, **{**packed, "Atype": inputs, "Btype": inputs, "Ctype": output or inputs, **fields})


def matmul(inputs="R_32F", output=None, **fields):
    types = {"Atype": inputs, "Btype": inputs, "Ctype": output or inputs, "Dtype": output or inputs}
    return Matmul(**types | fields)


def simulate(job, cublas=None, **settings):
    """`Job.simulate`, with a version of cuBLAS."""
    return job.simulate(sim.folder(cublas=cublas) if cublas else None, **settings)


def root_cause(job, row, status):
    """What `explain` puts first for a job whose one call ends with `status`, or an `Outcome`."""
    verdicts.run(job, [(row, status if isinstance(status, Outcome) else Outcome(status))])
    return job.root_cause()
