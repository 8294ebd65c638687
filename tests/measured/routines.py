"""libcublas's routines other than the GEMMs: their parameters, legal arguments for them, and rows near those."""

import random
import re
from collections.abc import Iterator

from measured.rows import TYPES, Blas
from support import api

_REAL = "gemv gbmv ger sbmv spmv spr spr2 symv syr syr2 tbmv tbsv tpmv tpsv trmv trsv symm syrk syr2k trmm trsm"
_REAL += " axpy copy dot nrm2 scal swap asum"
_UNVERSIONED = "geam dgmm syrkx trsmBatched getrfBatched getriBatched getrsBatched matinvBatched geqrfBatched"
_UNVERSIONED += " gelsBatched gemvBatched gemvStridedBatched tpttr trttp"
_COMPLEX = "gemv gerc geru hemv hbmv hpmv her her2 hpr hpr2 symv syr hemm herk her2k syrk syr2k trsm"

ROUTINES = [f"cublasS{name}_v2" for name in _REAL.split()] + [f"cublasS{name}" for name in _UNVERSIONED.split()]
ROUTINES += [f"cublasC{name}_v2" for name in _COMPLEX.split()] + ["cublasCherkx", "cublasCsyrkx", "cublasZgeam"]
ROUTINES += ["cublasDgemv_v2", "cublasDtrsm_v2", "cublasDgetrfBatched", "cublasSgemv_v2_64", "cublasStrsm_v2_64"]
ROUTINES += ["cublasCsyrkEx", "cublasCherkEx", "cublasHSHgemvBatched", "cublasTSTgemvStridedBatched"]
ROUTINES += ["cublasSetMatrix", "cublasGetMatrix", "cublasSetVector", "cublasGetVector"]
TYPED_ROUTINES = [f"cublas{name}Ex" for name in ("Axpy", "Dot", "Dotc", "Nrm2", "Scal", "Rot")]

SIZES = ("m", "n", "k", "kl", "ku", "nrhs", "rows", "cols")
BATCHES = ("batchCount", "batchSize")
ENUMS = ("trans", "transa", "transb", "uplo", "side", "diag", "mode")


def signature(function: str) -> dict[str, str]:
    """Each parameter's type in the API table, in order."""
    return api.functions()[function].parameters


def legal_numbers(function: str) -> dict[str, int]:
    """A legal value for each parameter that is not a pointer."""

    def value(name: str, kind: str) -> int:
        if kind.startswith("enum"):
            return TYPES["C_32F"] if "DataType" in kind and re.match("cublasC[a-z]+kEx", function) else 0
        if name.startswith(("ld", "stride")):
            return 128 if name.startswith("ld") else 1 << 14
        return 1 if name.startswith("inc") else 2 if name in BATCHES else 4 if name == "elemSize" else 8

    kinds = signature(function).items()
    return {name: value(name, kind) for name, kind in kinds if re.match(r"enum|[iu]\d", kind)}


def _faults(function: str, name: str) -> tuple[int, ...]:
    """Negative numbers that cuBLAS does not refuse are left out, since one can hang a GPU."""
    if "gemv" in function and name in SIZES:
        return (0,)
    if name in ENUMS:
        return (-1, 1, 2, 3, 4)
    if name in SIZES or name == "elemSize" or name.startswith("inc"):
        return (0, -1)
    if name.startswith("ld"):
        return (0, 7, 8)
    return (0,) if name in BATCHES else ()


def _types(rng: random.Random, function: str) -> Blas:
    names = [name for name, kind in signature(function).items() if "DataType" in kind]
    usual = ("R_32F", "R_64F", "R_16F", "R_16BF", "C_32F", "C_64F")
    data, wide = rng.choice(usual), rng.choice(("R_32F", "R_32F", "R_64F", None, None))
    types = {name: wide if wide and re.match("alpha|execution", name) else data for name in names}
    if rng.random() < 0.6:
        types[rng.choice(names)] = rng.choice((*usual, "R_8I", "R_32I"))
    return Blas(function, " ".join(f"{name}={TYPES[value]}" for name, value in types.items()))


def _shape(rng: random.Random, function: str) -> Blas:
    names = signature(function)
    values = {name: rng.randint(1, 40) for name in names if name in SIZES}
    sizes = list(values.values())
    near = [*sizes, values.get("k", values.get("kl", 0) + values.get("ku", 0)) + 1]
    values |= {name: rng.randint(0, 2 if name.startswith("trans") else 1) for name in names if name in ENUMS}
    for name in (name for name in names if name.startswith("ld") and rng.random() < 0.6):
        values[name] = rng.choice(near) - (rng.random() < 0.3)
    if rng.random() < 0.25:
        name = rng.choice([name for name in names if _faults(function, name)])
        values[name] = rng.choice(_faults(function, name))
    return Blas(function, " ".join(f"{name}={value}" for name, value in values.items()))


def blas_routines(seed: int, count: int) -> Iterator[Blas]:
    """Any routine, with leading dimensions near its sizes and now and then one more fault; or with any types."""
    rng = random.Random(seed)
    for _ in range(count):
        yield _types(rng, rng.choice(TYPED_ROUTINES)) if rng.random() < 0.15 else _shape(rng, rng.choice(ROUTINES))
