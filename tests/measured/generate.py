"""New rows from a seed. Most are legal or nearly so. None has a negative batch, which can hang a GPU."""

import random
from collections.abc import Iterator
from dataclasses import replace

from measured.routines import blas_routines
from measured.rows import COMPUTE_TYPES, TYPE_SIZES, TYPES, Gemm, Matmul

EX_FUNCTIONS = ("cublasGemmEx", "cublasGemmStridedBatchedEx", "cublasGemmBatchedEx")
F32, F16, BF16, I8, I32, E4M3, E5M2 = "R_32F", "R_16F", "R_16BF", "R_8I", "R_32I", "R_8F_E4M3", "R_8F_E5M2"

_CLASSIC = [f"cublas{letter}gemm{form}" for letter in "SDCZH" for form in ("Batched", "StridedBatched")]
_CLASSIC += [f"cublas{letter}gemm_v2" for letter in "SDCZ"] + ["cublasHgemm", "cublasCgemm3m", "cublasZgemm3m"]
_CLASSIC += ["cublasSgemm_v2_64", "cublasSgemmGroupedBatched", "cublasGemmGroupedBatchedEx"]

# Input, output and compute types.
_USUAL = [(F32, F32, "32F"), (F32, F32, "32F_FAST_TF32"), (F16, F16, "32F"), (F16, F16, "16F"), (BF16, BF16, "32F")]
_USUAL += [(BF16, F32, "32F"), ("R_64F", "R_64F", "64F"), ("C_32F", "C_32F", "32F"), (I8, F32, "32F")]
_USUAL += [(I8, I32, "32I")] * 2

# A, B, C, D, compute and scale types.
_FP8_OUTPUTS = [(BF16, BF16), (F16, F16), (F32, F32), (BF16, E4M3), (F16, E5M2), (E4M3, E4M3)]
_LT_TYPES = [(a, b, *out, "32F", F32) for a in (E4M3, E5M2) for b in (E4M3, E5M2) for out in _FP8_OUTPUTS]
_LT_TYPES += [(a, a, c, c, "32F", F32) for a, c in ((F16, F16), (BF16, BF16), (F32, F32), (F16, F32), (BF16, F16))] * 3
_LT_TYPES += [(I8, I8, I32, I32, "32I", I32), (I8, I8, I8, I8, "32I", F32)] * 5
_LT_TYPES += [(F16, BF16, F32, F32, "32F", F32), (F16, F16, F16, F16, "16F", F32), (F16, F16, F16, F16, "16F", F16)]


def _pick(rng: random.Random, *weighted: tuple):
    values, weights = zip(*weighted, strict=True)
    return rng.choices(values, weights)[0]


def _size(rng: random.Random) -> int:
    return _pick(rng, (rng.choice((16, 32, 64)), 60), (rng.choice((4, 8, 24)), 8), (rng.randint(1, 70), 28))


def _leading_dimension(rng: random.Random, least: int) -> int:
    padded = (least + 16) // 16 * 16
    return _pick(rng, (least, 40), (least + 1, 6), (least + 4, 6), (padded, 20), (least - 1, 4), (0, 1))


def gemm_shapes(seed: int, count: int) -> Iterator[Gemm]:
    """Usual types, with any transposition, size, leading dimension, alignment and algorithm."""
    rng = random.Random(seed)
    for _ in range(count):
        function, (inputs, output, compute) = rng.choice(EX_FUNCTIONS), rng.choice(_USUAL)
        transa, transb = (_pick(rng, (0, 45), (1, 45), (2, 9), (7, 1)) for _ in range(2))
        m, n, k = (_pick(rng, (_size(rng), 96), (0, 3), (-1, 1)) for _ in range(3))
        lds = [_leading_dimension(rng, least) for least in (k if transa else m, n if transb else k, m)]
        batch = _pick(rng, (1, 30), (3, 64), (0, 6)) if "Batched" in function else 1
        # Behind an array of pointers cuBLAS cannot see a misaligned matrix, and its kernel would fault.
        offset = 0 if function == "cublasGemmBatchedEx" else TYPE_SIZES[inputs] * _pick(rng, (0, 8), (1, 1), (4, 1))
        algo = _pick(rng, (-1, 70), (99, 26), (3, 3), (555, 1))
        yield Gemm(function, transa, transb, m, n, k, *lds, inputs, inputs, output, compute, batch, offset, algo)


def gemm_classic(seed: int, count: int) -> Iterator[Gemm]:
    """The shapes of `gemm_shapes`, through the GEMMs that are named for one type and through the grouped ones."""
    rng = random.Random(seed)
    types = dict.fromkeys(("Atype", "Btype", "Ctype"), F32)
    for row in gemm_shapes(seed, count):
        yield replace(row, function=rng.choice(_CLASSIC), compute="32F", A_offset=0, batch=rng.randint(0, 2), **types)


def gemm_types(seed: int, count: int) -> Iterator[Gemm]:
    """A legal shape, and a usual set of types with up to two of them replaced."""
    rng = random.Random(seed)
    for _ in range(count):
        inputs, output, compute = rng.choice(_USUAL)
        types = {"Atype": inputs, "Btype": inputs, "Ctype": output, "compute": compute}
        for name in rng.sample(sorted(types), rng.randint(0, 2)):
            types[name] = rng.choice(sorted(COMPUTE_TYPES if name == "compute" else TYPES))
        yield Gemm(rng.choice(EX_FUNCTIONS), **types)


def lt_matmuls(seed: int, count: int) -> Iterator[Matmul]:
    """Mostly FP8 and int8, by transposition, size and alignment."""
    rng = random.Random(seed)
    for _ in range(count):
        types = rng.choice(_LT_TYPES)
        layout = _pick(rng, ((1, 0), 6), ((0, 0), 1), ((0, 1), 1), ((1, 1), 1))
        offset = _pick(rng, (0, 8), (16, 1), (1, 1)) if TYPE_SIZES[types[0]] == 1 else 0
        yield Matmul(*layout, _size(rng), _size(rng), _size(rng), *types, offset)


def _model_size(rng: random.Random) -> int:
    return _pick(rng, (16 * rng.randint(1, 32), 5), (4 * rng.randint(1, 64), 3), (rng.randint(1, 300), 2), (1, 0.3))


def gemm_int8(seed: int, count: int) -> Iterator[Gemm]:
    """int8 with sizes up to 512, mostly within the manual's rules, where the layout decides."""
    rng = random.Random(seed)
    for _ in range(count):
        transa, transb, (m, n, k) = rng.randint(0, 1), rng.randint(0, 1), (_model_size(rng) for _ in range(3))
        units = [_pick(rng, (4, 6), (16, 3), (1, 1)) for _ in range(3)]
        least = (k if transa else m, n if transb else k, m)
        lds = [-(-size // unit) * unit for size, unit in zip(least, units, strict=True)]
        function, offset = rng.choice(EX_FUNCTIONS), _pick(rng, (0, 8), (4, 1))
        batch, offset = rng.choice((1, 3)) if "Batched" in function else 1, offset * (function == "cublasGemmEx")
        yield Gemm(function, transa, transb, m, n, k, *lds, I8, I8, I32, "32I", batch, offset)


_LT_LEGAL = [(a, a, c, c, "32F", F32) for a, c in ((F16, F16), (BF16, BF16), (F32, F32), (F16, F32), (BF16, F32))]
_LT_LEGAL += [(E4M3, E4M3, c, d, "32F", F32) for c, d in ((BF16, BF16), (F16, F16), (F32, F32), (BF16, E4M3))]
_LT_LEGAL += [(I8, I8, I32, I32, "32I", I32), (I8, I8, I8, I8, "32I", F32), (I8, I8, F32, F32, "32F", F32)]
_LT_LEGAL += [(F16, F16, F16, F16, "16F", F16), ("R_64F",) * 4 + ("64F", "R_64F"), ("C_32F",) * 4 + ("32F", "C_32F")]
EPILOGUES = (2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512)


def epilogue(value: int, ld: int) -> str:
    """The changes that ask for an epilogue, with the pointers that it needs."""
    bias = " op.BIAS_POINTER+0" if value & (4 | 16 | 256 | 512) else ""
    aux = f" op.EPILOGUE_AUX_POINTER+{1 << 20} op.EPILOGUE_AUX_LD={ld}" if value & 128 else ""
    return f"op.EPILOGUE={value}{bias}{aux}"


def _lt_change(rng: random.Random, row: Matmul) -> str:
    name = rng.choice("ABCD")
    rows = {"A": row.k if row.transa else row.m, "B": row.n if row.transb else row.k}.get(name, row.m)
    offset = TYPE_SIZES[getattr(row, f"{name}type")] * rng.choice((1, 2, 4, 8, 16))
    told = rng.choice(("", f" preference.MIN_ALIGNMENT_{name}_BYTES={offset}", " algo=0"))
    counts = [rng.choice((2, 2, 2, 2, 2, 2, 1, 3)) for _ in range(4)]
    batches = (f"{x}.BATCH_COUNT={n} {x}.STRIDED_BATCH_OFFSET={1 << 19}" for x, n in zip("ABCD", counts, strict=True))
    fused = epilogue(rng.choice(EPILOGUES), _pick(rng, (512, 8), (row.m, 2), (row.m // 2, 1)))
    # C and D get one leading dimension: a less aligned one for D makes some kernels fault.
    ld = _leading_dimension(rng, rows)
    return _pick(
        rng,
        (f"{name}.LD={ld}" if name in "AB" else f"C.LD={ld} D.LD={ld}", 4),
        (f"{name}+{offset}{told}", 4),
        (f"{name}.{rng.choice(('ROWS', 'COLS'))}={rng.choice((8, 16, 32))}", 1),
        (" ".join(batches), 2),
        (fused, 4),
        (f"{epilogue(4, 0)} op.BIAS_DATA_TYPE={TYPES[rng.choice((F32, F16, BF16))]}", 1),
        (f"C.ORDER=1 C.LD={row.n} D.ORDER=1 D.LD={row.n}", 1),
        (f"op.SCALE_TYPE={TYPES[rng.choice((F32, F16, I32, 'R_64F'))]}", 0.5),
        ("", 2),
    )


def lt_attributes(seed: int, count: int) -> Iterator[Matmul]:
    """Legal types, with up to two changes to leading dimensions, alignments, batches, orders or the epilogue."""
    rng = random.Random(seed)
    for _ in range(count):
        layout = _pick(rng, ((1, 0), 7), ((0, 0), 1), ((0, 1), 1), ((1, 1), 1))
        sizes = [_pick(rng, (16 * rng.randint(1, 16), 3), (_model_size(rng), 1)) for _ in range(3)]
        row = Matmul(*layout, *sizes, *rng.choice(_LT_LEGAL))
        changes = " ".join(_lt_change(rng, row) for _ in range(_pick(rng, (1, 3), (2, 1))))
        yield replace(row, changes=" ".join(changes.split()))


GENERATORS = {"gemm-shapes": gemm_shapes, "gemm-types": gemm_types, "lt-matmul": lt_matmuls}
GENERATORS |= {"gemm-classic": gemm_classic}
GENERATORS |= {"gemm-int8": gemm_int8, "lt-attributes": lt_attributes, "blas-routines": blas_routines}
