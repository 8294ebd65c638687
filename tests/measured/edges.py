"""Hand-picked rows: each entry point, and each cuBLASLt attribute, with one thing wrong or unusual."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from measured.generate import BF16, E4M3, E5M2, F16, F32, I8, I32
from measured.machine import parameters
from measured.rows import TYPES, Gemm, Matmul

_GEMMS = ["cublasGemmEx", "cublasGemmBatchedEx", "cublasGemmStridedBatchedEx", "cublasGemmGroupedBatchedEx"]
_GEMMS += ["cublasSgemmEx", "cublasSgemm_v2", "cublasSgemmBatched", "cublasSgemmStridedBatched", "cublasDgemm_v2"]
_GEMMS += ["cublasGemmEx_64", "cublasGemmStridedBatchedEx_64", "cublasGemmGroupedBatchedEx_64"]
_GEMVS = ["cublasSgemv_v2", "cublasSgemvBatched", "cublasSgemvStridedBatched"]
_GROUPED = "cublasGemmGroupedBatchedEx"


def _one_fault(function: str) -> Iterator[Gemm]:
    legal, names = Gemm(function, batch=2), parameters(function)
    yield legal
    fields = {"transa": (2, 3, 4, -1), "transb": (3,), "m": (0, -1), "n": (0, -1), "k": (0, -1)}
    fields |= dict.fromkeys(("lda", "ldb", "ldc"), (31, 0)) | {"algo": (-2, 0, 23, 24, 98, 115, 116)}
    yield from (replace(legal, **{name: value}) for name in names for value in fields.get(name, ()))
    yield from (replace(legal, m=0, ldc=0), replace(legal, batch=0), replace(legal, batch=0, lda=31))
    changes = ["handle=0", "alpha=0", "beta=0", "incx=0", "incy=0", "incx=-1", "strideA=0", "strideC=0"]
    changes += ["computeType=999", "Atype=99", "Ctype=99", "group_count=0"]
    yield from (replace(legal, changes=change) for change in changes if change.split("=")[0] in names)


def gemm_edges() -> Iterator[Gemm]:
    for function in _GEMMS + _GEMVS:
        yield from _one_fault(function)
    inputs, outputs = (F32, F16, BF16, I8, "R_64F", "C_32F", "C_8I"), (F32, F16, BF16, I32, "R_64F", "C_32F")
    for a, c in itertools.product(inputs, outputs):
        types = {"Atype": a, "Btype": a, "Ctype": c}
        yield from (Gemm(f"cublas{name}Ex", **types) for name in ("Sgemm", "Cgemm", "Cgemm3m"))
        yield from (Gemm(compute=legacy, **types) for legacy in (F32, F16, I32, "R_64F", "C_32F", BF16))
        computes = ("32F", "32F_PEDANTIC", "32F_FAST_TF32", "32F_FAST_16F", "16F", "64F", "32I")
        yield from (Gemm(_GROUPED, compute=compute, **types) for compute in computes)
    for a, array in itertools.product((F32, F16), "ABC"):
        yield Gemm("cublasGemmBatchedEx", Atype=a, Btype=a, Ctype=a, batch=3, changes=f"{array}+8")
    for output, compute, change in itertools.product((I32, F32), ("32I", "32F"), ("A+1", "B+2", "B+4", "C+4")):
        yield Gemm(Atype=I8, Btype=I8, Ctype=output, compute=compute, changes=change)
    for a in (F32, "R_64F", "C_32F", "C_64F"):
        compute = "64F" if "64" in a else "32F"
        yield from (Gemm(function, k=0, Atype=a, Btype=a, Ctype=a, compute=compute) for function in _GEMMS[:3])


def _batches(*counts: int) -> str:
    pairs = zip("ABCD", counts, strict=True)
    return " ".join(f"{name}.BATCH_COUNT={count} {name}.STRIDED_BATCH_OFFSET=4096" for name, count in pairs)


def _lt_changes(size: int) -> Iterator[str]:
    """`size` is that of an element of A."""
    yield from ("", "algo=0", "requestedAlgoCount=0", "alpha=0", "beta=0", "op.TRANSA=7", "op.TRANSC=1", "op.TRANSA=2")
    yield from ("workspace+16", "workspace+128", "workspace+256", "workspace+16 algo=0", "workspace=0")
    yield "workspace=0 workspaceSizeInBytes=0 preference.MAX_WORKSPACE_BYTES=0"
    for name in "ABCD":
        yield from (f"{name}.LD={ld}" for ld in (0, 31, 33, 36, 40, 48))
        yield from (f"{name}.{change}" for change in ("ROWS=16", "COLS=16", "ORDER=1", "ORDER=9", "TYPE=99"))
        offset = size if name in "AB" else 4
        told = f"preference.MIN_ALIGNMENT_{name}_BYTES={offset}"
        yield from (f"{name}+{offset}", f"{name}+16", f"{name}+{offset} {told}", f"{name}+{offset} algo=0")
    yield from ("C.ORDER=1 D.ORDER=1", "A.ORDER=1 B.ORDER=1 C.ORDER=1 D.ORDER=1", "A.ORDER=1 op.TRANSA=0")
    yield from (_batches(*counts) for counts in ((2, 2, 2, 2), (1, 2, 2, 2), (2, 1, 2, 2), (2, 3, 2, 2), (2, 2, 1, 2)))
    bias = "op.BIAS_POINTER+0"
    yield from ("op.EPILOGUE=3", "op.EPILOGUE=0", "op.EPILOGUE=2", "op.EPILOGUE=32", "op.EPILOGUE=4")
    yield from (f"op.EPILOGUE=4 {bias} op.BIAS_DATA_TYPE={TYPES[name]}" for name in (F32, F16, BF16))
    for epilogue in (4, 6, 36):
        yield from (f"op.EPILOGUE={epilogue} {bias}", f"op.EPILOGUE={epilogue} {bias} C.ORDER=1 D.ORDER=1")
    for epilogue, ld in itertools.product((130, 160), (0, 24, 32, 36, 128)):
        yield f"op.EPILOGUE={epilogue} op.EPILOGUE_AUX_POINTER+0 op.EPILOGUE_AUX_LD={ld}"


def lt_edges() -> Iterator[Matmul]:
    usual = [(F32, F32, "32F", F32), (F16, F16, "32F", F32), (BF16, BF16, "32F", F32), (E4M3, BF16, "32F", F32)]
    usual += [(I8, I32, "32I", I32), (I8, I8, "32I", F32)]
    for a, c, compute, scale in usual:
        legal = Matmul(Atype=a, Btype=a, Ctype=c, Dtype=c, compute=compute, scale=scale)
        yield from (replace(legal, changes=change) for change in _lt_changes({F32: 4, F16: 2, BF16: 2}.get(a, 1)))
        yield from (replace(legal, **{size: 0}) for size in "mnk")
        yield from (replace(legal, scale=other) for other in (F32, F16, I32, "R_64F", "C_32F") if other != scale)
        yield from (replace(legal, Dtype=other) for other in (F32, F16, BF16, E4M3, E5M2) if other != c)
        yield from (replace(legal, compute=other) for other in ("32F_PEDANTIC", "32F_FAST_TF32", "64F", "16F"))
