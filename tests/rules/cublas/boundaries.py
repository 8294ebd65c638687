"""For each rule, a call that just breaks it and the nearest that does not.

test_boundaries.py has simulated libraries fail both. tests/gpu/test_cublas_rules.py makes them on a real GPU.
"""

from dataclasses import dataclass, field, replace

from measured.generate import BF16, E4M3, E5M2, F16, F32, I8, I32, epilogue
from measured.rows import Blas, Outcome, Row
from rules.cublas.cases import ARCH_MISMATCH, INVALID_VALUE, NOT_SUPPORTED, N, T, gemm, matmul


@dataclass(frozen=True)
class Boundary:
    """`words` are parts of the summary, between bars. `machine` is for `Job.simulate`; `cublas` there is a version."""

    rule: str
    grade: str
    outcome: Outcome
    bad: Row
    good: Row
    words: str
    machine: dict = field(default_factory=dict)
    real: bool = True  # whether cuBLAS 13.1 on compute capability 9.0 gives this outcome, and safely


BOUNDARIES: list[Boundary] = []
PASSES, INVALID, UNSUPPORTED = Outcome(), Outcome(INVALID_VALUE), Outcome(NOT_SUPPORTED)
RUN_INVALID, RUN_UNSUPPORTED, RUN_PASSES = (Outcome(0, 1, status) for status in (INVALID_VALUE, NOT_SUPPORTED, 0))
STRIDED, BATCHED, GROUPED = (f"cublasGemm{kind}BatchedEx" for kind in ("Strided", "", "Grouped"))


def add(grade, rule, outcome, good, change, words, real=True, **machine):
    """`change` makes the bad row from the good one: a dict replaces fields, and text adds to its `changes`."""
    bad = replace(good, **change) if isinstance(change, dict) else replace(good, changes=f"{good.changes} {change}")
    BOUNDARIES.append(Boundary(f"cublas.{rule}", grade, outcome, bad, good, words, machine, real and not machine))


def proven(*arguments, **options):
    add("proven", *arguments, **options)


def likely(*arguments, **options):
    add("likely", *arguments, **options)


def warning(*arguments, **options):
    add("warning", *arguments, **options)


def batches(*counts):
    return " ".join(f"{x}.BATCH_COUNT={n} {x}.STRIDED_BATCH_OFFSET=4096" for x, n in zip("ABCD", counts, strict=True))


# ---- Any routine ----

proven("argument.enum", INVALID, gemm(transb=2), {"transb": 3}, "transb of cublasGemmEx is 3|0 to 2")
proven("argument.enum", INVALID, gemm(GROUPED), {"transa": ord("T")}, "transa_array[1]|84")
proven("argument.enum", INVALID, Blas("cublasStrsm_v2", "uplo=1"), "uplo=2", "uplo of cublasStrsm is 2")
proven("argument.enum", INVALID, Blas("cublasSetPointerMode_v2", "mode=1"), "mode=2", "mode|is 2")
proven("argument.negative-size", INVALID, gemm(n=0), {"n": -1}, "n of cublasGemmEx is -1")
proven("argument.negative-size", INVALID, gemm(GROUPED, changes="group_count=0"), "group_count=-1", "group_count|-1")
proven("argument.negative-size", INVALID, Blas("cublasSetVector", "elemSize=1"), "elemSize=0", "elemSize is 0")
proven("argument.increment", INVALID, Blas("cublasSger_v2", "incy=-1"), "incy=0", "incy of cublasSger is 0")
proven("argument.increment", INVALID, Blas("cublasSgemv_v2"), "incx=0", "incx|0", cublas="12.4.5")
likely("argument.increment", INVALID, Blas("cublasSgemv_v2"), "incx=0", "incx|0", real=False)
proven("argument.null", INVALID, gemm("cublasSgemm_v2"), "beta=0", "beta of cublasSgemm is NULL")
proven("argument.null", INVALID, gemm(GROUPED), "lda=0", "lda_array|NULL")
proven("argument.null", INVALID, matmul(changes="Cdesc=0"), "Ddesc=0", "Ddesc|NULL")
proven("argument.null", INVALID, Blas("cublasSgeqrfBatched"), "info=0", "info of cublasSgeqrfBatched is NULL")
proven("handle.null", Outcome(1), gemm(), "handle=0", "cublasGemmEx is NULL")
warning("gemv.unchecked", PASSES, Blas("cublasDgemv_v2"), "incx=0", "incx of cublasDgemv is 0|let it pass")

for routine, least, name, words in [
    ("Sgemv_v2", "m=9 n=20 trans=1 lda=9", "lda", "m = 9"),
    ("Sgbmv_v2", "kl=3 ku=5 lda=9", "lda", "kl + ku + 1 = 9"),
    ("Stbsv_v2", "n=20 k=8 lda=9", "lda", "k + 1 = 9"),
    ("Strsm_v2", "side=1 m=20 n=9 lda=9", "lda", "n = 9 when side is RIGHT"),
    ("Ssyrk_v2", "trans=1 n=20 k=9 lda=9", "lda", "k = 9 when trans is T"),
    ("Sgeam", "transb=1 m=20 n=9 ldb=9", "ldb", "n = 9"),
    ("SgetrsBatched", "n=9 ldb=9", "ldb", "n = 9"),
]:
    proven("routine.leading-dimension", INVALID, Blas(f"cublas{routine}", least), f"{name}=8", f"{name} is 8|{words}")
_NO_INFO = Blas("cublasSgetrfBatched", "info=0")
proven("routine.leading-dimension", INVALID, _NO_INFO, "lda=7", "lda is 7", real=False)
likely("routine.leading-dimension", INVALID, Blas("cublasSgemv_v2", "n=1"), "lda=7", "lda is 7", real=False)
likely("routine.leading-dimension", INVALID, Blas("cublasSgemv_v2", "m=1 n=26"), "lda=0", "lda is 0", real=False)
proven("routine.shape", INVALID, Blas("cublasSmatinvBatched", "n=32"), "n=33", "n is 33|at most 32")
proven("routine.shape", UNSUPPORTED, Blas("cublasSgelsBatched", "m=8 n=8"), "n=9", "m = 8 is below n = 9")
_HALVES = "xType=2 yType=2 resultType=2"
proven("routine.types", UNSUPPORTED, Blas("cublasDotEx", _HALVES), "executionType=2", "executionType is fp16|fp32")
proven("routine.sm-count", INVALID, Blas("cublasSetSmCountTarget", "smCountTarget=132"), "smCountTarget=999", "999|132")

# ---- GEMMs ----

for function in ("cublasGemmEx", "cublasGemmEx_64", STRIDED, BATCHED, "cublasSgemm_v2", "cublasSgemmStridedBatched"):
    proven("gemm.leading-dimension", INVALID, gemm(function, transa=N, m=48), {"lda": 47}, "lda is 47|m = 48")
proven("gemm.leading-dimension", INVALID, gemm(GROUPED, transb=T, n=48), {"ldb": 47}, "ldb_array[1] is 47|n = 48")
proven("gemm.leading-dimension", INVALID, gemm(m=0, ldc=1), {"ldc": 0}, "ldc is 0|at least 1")
proven("gemm.types", UNSUPPORTED, gemm(inputs=F16), {"Btype": BF16}, "A is fp16 and B is bf16")
proven("gemm.types", UNSUPPORTED, gemm(inputs=F16, compute="16F"), {"Ctype": F32}, "fp16 into fp32|COMPUTE_16F")
proven("gemm.types", UNSUPPORTED, gemm(inputs=BF16, compute="32F_FAST_16F"), {"compute": "16F"}, "bf16 into bf16")
proven("gemm.types", UNSUPPORTED, gemm(inputs=F16, compute=F32), {"compute": "R_64F"}, "CUDA_R_64F")
proven("gemm.types", INVALID, gemm(inputs=BF16), {"Atype": E4M3, "Btype": E4M3}, "takes no fp8")
proven("gemm.types", UNSUPPORTED, gemm(GROUPED, F16), {"Ctype": F32}, "GroupedBatchedEx does not multiply fp16 into")
proven("gemm.types", UNSUPPORTED, gemm("cublasSgemmEx"), {"function": "cublasCgemmEx"}, "cublasCgemmEx|fp32")
proven("gemm.algorithm", INVALID, gemm(algo=23), {"algo": 24}, "algo is 24")
proven("gemm.algorithm", INVALID, gemm(algo=115), {"algo": 116}, "algo is 116")
likely("gemm.algorithm", INVALID, gemm(), {"algo": 999}, "AUTOTUNE|cuBLAS 12", cublas="12.4.5")
likely("gemm.chosen-algorithm", UNSUPPORTED, gemm(algo=99), {"algo": 100}, "algorithm 100", cc=7.5)
proven("gemm.grouped-pointer-mode", UNSUPPORTED, gemm(GROUPED), "pointerMode=1", "POINTER_MODE_DEVICE")
proven("gemm.null-matrix", INVALID, gemm(), "C=0", "C is NULL")
likely("gemm.null-matrix", RUN_INVALID, matmul(changes="C=0"), "A=0", "A is NULL")
proven("gemm.element-alignment", UNSUPPORTED, gemm(changes="B+4"), "B+2", "aligned to only 2 bytes|fp32 needs 4")
likely("gemm.pointer-array-alignment", UNSUPPORTED, gemm(BATCHED, changes="C+16"), "C+8", "Carray|8 bytes", real=False)
likely("gemm.negative-batch", Outcome(13), gemm(STRIDED, batch=0), {"batch": -1}, "batchCount is -1", real=False)
warning("gemm.negative-batch", PASSES, gemm(STRIDED, batch=0), {"batch": -1}, "batchCount is -1", real=False)
likely("gemm.empty", UNSUPPORTED, gemm(BATCHED, "C_32F", k=1, lda=1, ldb=1), {"k": 0}, "k = 0|complex64")
likely("gemm.large-batch", UNSUPPORTED, gemm(STRIDED, batch=65535), {"batch": 65536}, "65,536", cublas="11.11.3")
proven("gemm.too-large", UNSUPPORTED, matmul(n=2**31 - 1, changes="matmul=0"), {"n": 2**31}, "n is 2,147,483,648")
warning("gemm.near-limit", PASSES, gemm(n=1, ldc=2**30 - 1), {"ldc": 2**30}, "ldc is 1,073,741,824|2,147,483,647")
for apart, ldc in ((1024, 32), (32, 64)):
    _stacked = gemm(STRIDED, batch=2, ldc=ldc, changes=f"strideC={apart}")
    warning("gemm.overlapping-outputs", PASSES, _stacked, f"strideC={apart - 1}", "the 2 outputs overlap")

# ---- GPUs and releases ----

likely("gemm.old-gpu", UNSUPPORTED, gemm(inputs=F16), {"Atype": BF16, "Btype": BF16, "Ctype": BF16}, "bf16", cc=6.1)
likely("gemm.old-gpu", Outcome(ARCH_MISMATCH), gemm(inputs=F16), {"compute": "16F"}, "fp16", cc=5.2, cublas="12.4.5")
likely("gemm.old-gpu", UNSUPPORTED, matmul(BF16), {"Atype": E4M3, "Btype": E4M3}, "fp8|8.6", cc=8.6)

# ---- int8 ----

INT8, LT_INT8 = gemm(inputs=I8, output=I32, compute="32I"), matmul(I8, I32, compute="32I", scale=I32)
proven("int8.alignment", UNSUPPORTED, replace(INT8, lda=36), {"lda": 34}, "lda is 34|multiple of 4")
proven("int8.alignment", UNSUPPORTED, replace(INT8, A_offset=4), {"A_offset": 2}, "aligned to only 2 bytes")
proven("int8.alignment", UNSUPPORTED, replace(INT8, function=STRIDED, batch=2), "strideB=1026", "stride of B is 1,026")
proven("int8.alignment", RUN_UNSUPPORTED, replace(LT_INT8, A_offset=16), {"A_offset": 1}, "only 1 byte")
likely("int8.layout", UNSUPPORTED, replace(LT_INT8, n=17, k=16, changes="algo=0"), {"transa": N}, "NN|n = 17")
likely("int8.size", UNSUPPORTED, replace(INT8, function=BATCHED, batch=3, m=64, n=19, ldc=64), {"k": 31}, "k is 31")

# ---- FP8 ----

FP8 = matmul(E4M3, BF16)
_SCALED = replace(FP8, m=128, n=128, k=128, changes="op.A_SCALE_POINTER+0 op.B_SCALE_POINTER+0 matmul=0")
_BLOCKS = replace(_SCALED, changes=f"{_SCALED.changes} op.A_SCALE_MODE=5 op.B_SCALE_MODE=4")
proven("fp8.alignment", UNSUPPORTED, replace(FP8, k=16, n=3), {"k": 24}, "k is 24|multiple of 16")
proven("fp8.alignment", UNSUPPORTED, replace(FP8, m=8), {"m": 12}, "m is 12|multiple of 8")
proven("fp8.alignment", UNSUPPORTED, replace(FP8, changes="B.LD=48"), "B.LD=40", "ldb is 40")
proven("fp8.alignment", RUN_UNSUPPORTED, replace(FP8, A_offset=16), {"A_offset": 8}, "only 8 bytes|needs 16")
likely("fp8.alignment", UNSUPPORTED, FP8, {"m": 1, "k": 8}, "k is 8")
proven("fp8.layout", UNSUPPORTED, FP8, {"transa": N}, "layout is NN|needs TN")
proven("fp8.layout", UNSUPPORTED, replace(FP8, transa=N, changes="A.ORDER=1"), {"transa": T}, "TN with a row-major A")
proven("fp8.attribute", INVALID, replace(FP8, changes="op.A_SCALE_POINTER+0"), "op.AMAX_D_POINTER+64", "AMAX_D|bf16")
proven("fp8.attribute", INVALID, matmul(BF16, changes="op.FAST_ACCUM=0"), "op.FAST_ACCUM=1", "FAST_ACCUM|A is bf16")
likely("fp8.scale-mode", UNSUPPORTED, _BLOCKS, "op.B_SCALE_MODE=5", "only one of them")
likely("fp8.scale-mode", UNSUPPORTED, _SCALED, "op.A_SCALE_MODE=2 op.B_SCALE_MODE=2", "VEC32_UE8M0|10.0 or later")
_SCALE_AT = replace(FP8, changes="op.A_SCALE_POINTER+16")
likely("fp8.scale-alignment", RUN_UNSUPPORTED, _SCALE_AT, "op.A_SCALE_POINTER+8", "A_SCALE_POINTER|only 8 bytes")

# ---- cuBLASLt ----

HALF = matmul(F16)
proven("lt.types", INVALID, HALF, {"Btype": BF16}, "A is fp16 and B is bf16")
proven("lt.types", INVALID, matmul(F16, F32), {"Dtype": F16}, "C is fp32 and D is fp16")
proven("lt.types", UNSUPPORTED, matmul(BF16), {"Ctype": F16, "Dtype": F16}, "bf16 into fp16")
proven("lt.types", UNSUPPORTED, replace(FP8, Atype=E5M2), {"Btype": E5M2}, "must be e4m3")
proven("lt.types", UNSUPPORTED, replace(FP8, Dtype=E4M3), {"Ctype": E4M3}, "C must be bf16, fp16 or fp32")
proven("lt.types", UNSUPPORTED, replace(FP8, Dtype=E4M3), "Cdesc=0", "C must be bf16, fp16 or fp32")
proven("lt.scale-type", INVALID, matmul(F16, compute="16F", scale=F16), {"scale": F32}, "is fp32|needs fp16")
proven("lt.shape", INVALID, HALF, "B.ROWS=31", "inner sizes 32 and 31|A, transposed, is 32 by 32")
proven("lt.shape", INVALID, HALF, "C.COLS=31 D.COLS=31", "D is 32 by 31|32 by 32")
proven("lt.leading-dimension", INVALID, replace(HALF, changes="C.LD=0"), "C.LD=31", "ldc is 31|at least 32")
proven("lt.leading-dimension", INVALID, matmul(F16, m=48, changes="A.ORDER=1 A.LD=48"), "A.LD=47", "47|48|row of A")
proven("lt.batch", INVALID, replace(HALF, changes=batches(2, 2, 2, 2)), "B.BATCH_COUNT=1", "B is 1|A is 2")
proven("lt.output-layout", INVALID, replace(HALF, changes="C.ORDER=1 D.ORDER=1"), "C.ORDER=0", "COL|ROW")
proven("lt.output-layout", RUN_INVALID, replace(HALF, changes="C.LD=64"), "inPlace=1", "one matrix|64 and 32")
warning("lt.output-stride", RUN_PASSES, replace(HALF, changes="D.LD=40"), "D.LD=36", "ldd = 36|8 bytes", real=False)
_TILES = " ".join(f"{x}.ORDER={order} {x}.LD=1024" for x, order in zip("ABCD", (2, 3, 2, 2), strict=True))
_TURING = replace(LT_INT8, transa=N, transb=T, changes=_TILES)
proven("lt.order", UNSUPPORTED, LT_INT8, {"transa": N, "transb": T, "changes": _TILES}, "COL32|9.0")
likely("lt.order", UNSUPPORTED, _TURING, "B.ORDER=4", "COL32_2R_4R4", cc=7.5)
proven("lt.leading-dimension", INVALID, _TURING, "A.LD=1023", "1,023|1,024", cc=7.5)
proven("lt.operation", UNSUPPORTED, replace(HALF, changes="op.TRANSC=0"), "op.TRANSC=1", "TRANSC is 1")
likely("lt.rare-request", UNSUPPORTED, replace(HALF, changes="op.POINTER_MODE=1"), "op.POINTER_MODE=2", "MODE is 2")
proven("lt.algorithm-count", INVALID, HALF, "requestedAlgoCount=0", "is 0|at least 1")
_TOLD = replace(HALF, changes="B+2 preference.MIN_ALIGNMENT_B_BYTES=2")
likely("lt.algorithm-alignment", RUN_UNSUPPORTED, _TOLD, "preference.MIN_ALIGNMENT_B_BYTES=16", "2 bytes|was told 16")

proven("workspace.alignment", RUN_INVALID, replace(HALF, changes="workspace+256"), "workspace+128", "128 bytes|256")
_WORKSPACE = Blas("cublasSetWorkspace_v2", "workspaceSizeInBytes=4096")
warning("workspace.alignment", PASSES, _WORKSPACE, "workspace+128", "128 bytes|256")
proven("workspace.alignment", INVALID, _WORKSPACE, "workspace+128", "128 bytes|256", cublas="12.4.5")
_NO_ROOM = replace(HALF, changes="workspace=0 workspaceSizeInBytes=0 preference.MAX_WORKSPACE_BYTES=0")
proven("workspace.null", RUN_INVALID, _NO_ROOM, "workspaceSizeInBytes=1", "NULL|is 1")
likely("workspace.size", RUN_INVALID, matmul(F16, m=64, n=64, k=16384), "workspaceSizeInBytes=0", "0 bytes|33,554,432")

BIASED = replace(HALF, changes=epilogue(4, 0))
proven("lt.epilogue-pointer", RUN_INVALID, BIASED, "op.BIAS_POINTER=0", "BIAS needs|BIAS_POINTER")
likely("lt.epilogue-pointer", RUN_INVALID, BIASED, "op.EPILOGUE=2", "RELU takes no|BIAS_POINTER")
_MASKED = replace(HALF, changes=epilogue(130, 128))
proven("lt.epilogue-leading-dimension", INVALID, _MASKED, "op.EPILOGUE_AUX_LD=64", "is 64|multiple of 128")
proven(
    "lt.bias", INVALID, replace(BIASED, changes=f"{BIASED.changes} op.BIAS_DATA_TYPE=2"), "op.BIAS_DATA_TYPE=0", "fp32"
)
proven("lt.bias", INVALID, replace(HALF, changes="op.EPILOGUE=4 op.BIAS_POINTER+2"), "op.BIAS_POINTER+1", "only 1 byte")
proven("lt.epilogue-layout", UNSUPPORTED, BIASED, "C.ORDER=1 D.ORDER=1", "D is row-major|BIAS")
proven("lt.epilogue-layout", UNSUPPORTED, matmul(F16, transa=N, changes=epilogue(256, 0)), {"transa": T}, "BGRADA")
proven("lt.epilogue-types", UNSUPPORTED, LT_INT8, epilogue(2, 0), "RELU|int8 into int32")
_KEPT = replace(HALF, changes=f"{epilogue(160, 32)} op.EPILOGUE_AUX_DATA_TYPE=2")
likely("lt.epilogue-kernel", INVALID, _KEPT, "op.EPILOGUE_AUX_DATA_TYPE=0", "auxiliary matrix is fp32")
