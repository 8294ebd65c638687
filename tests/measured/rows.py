"""A row is one cuBLAS call. A table is a gzipped TSV file of rows, each followed by its outcome."""

import csv
import gzip
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

FOLDER = Path(__file__).parent

# Each cudaDataType's value, and its size in bytes.
_DATA_TYPES = {
    "R_32F": (0, 4),
    "R_64F": (1, 8),
    "R_16F": (2, 2),
    "R_8I": (3, 1),
    "C_32F": (4, 8),
    "C_64F": (5, 16),
    "C_8I": (7, 2),
    "R_8U": (8, 1),
    "R_32I": (10, 4),
    "R_16BF": (14, 2),
    "R_8F_E4M3": (28, 1),
    "R_8F_E5M2": (29, 1),
}
TYPES = {name: value for name, (value, _) in _DATA_TYPES.items()}
TYPE_SIZES = {name: size for name, (_, size) in _DATA_TYPES.items()}
COMPUTE_TYPES = {"16F": 64, "16F_PEDANTIC": 65, "32F": 68, "32F_PEDANTIC": 69, "64F": 70, "64F_PEDANTIC": 71}
COMPUTE_TYPES |= {"32I": 72, "32I_PEDANTIC": 73, "32F_FAST_16F": 74, "32F_FAST_16BF": 75, "32F_FAST_TF32": 77}


@dataclass(frozen=True)
class Gemm:
    """A GEMM or GEMV of libcublas. A function ignores the fields that it has no parameter for.

    `compute` may also name a data type, as cuBLAS 10 did. `A_offset` is in bytes from a well-aligned address.
    `changes` holds words such as `alpha=0` or `B+2`, which replace or add to an argument; `pointerMode=1` puts
    the handle in device pointer mode. A grouped call has two groups: a small legal one, then this one.
    """

    function: str = "cublasGemmEx"
    transa: int = 1
    transb: int = 0
    m: int = 32
    n: int = 32
    k: int = 32
    lda: int = 32
    ldb: int = 32
    ldc: int = 32
    Atype: str = "R_32F"
    Btype: str = "R_32F"
    Ctype: str = "R_32F"
    compute: str = "32F"
    batch: int = 1
    A_offset: int = 0
    algo: int = -1
    changes: str = ""


@dataclass(frozen=True)
class Matmul:
    """A cuBLASLt heuristic query for packed matrices and, if it finds an algorithm, the matmul.

    `changes` is as for `Gemm`. It can also set attributes, as in `A.LD=48`, `op.EPILOGUE=4` or
    `preference.MAX_WORKSPACE_BYTES=0`. With `algo=0` there is no query, and the matmul chooses for itself. With
    `matmul=0` there is only the query, and with `inPlace=1` D is at the address of C.
    """

    transa: int = 1
    transb: int = 0
    m: int = 32
    n: int = 32
    k: int = 32
    Atype: str = "R_32F"
    Btype: str = "R_32F"
    Ctype: str = "R_32F"
    Dtype: str = "R_32F"
    compute: str = "32F"
    scale: str = "R_32F"
    A_offset: int = 0
    changes: str = ""


@dataclass(frozen=True)
class Blas:
    """Any other routine of libcublas, with legal arguments but for `changes`, which is as for `Gemm`."""

    function: str
    changes: str = ""


Row = Gemm | Matmul | Blas


@dataclass(frozen=True)
class Outcome:
    """`status` is that of the row's first call. The others are None unless that call was a query."""

    status: int = 0
    algos: int | None = None
    matmul_status: int | None = None

    @property
    def failed(self) -> bool:
        return bool(self.status or self.matmul_status or self.algos == 0)


def table_names() -> list[str]:
    return sorted(path.name.removesuffix(".tsv.gz") for path in FOLDER.glob("*.tsv.gz"))


def load(name: str) -> list[tuple[Row, Outcome]]:
    """One of `table_names()`."""
    return read(FOLDER / f"{name}.tsv.gz")


def read(path: Path) -> list[tuple[Row, Outcome]]:
    def build(kind, cells):
        given = [(field, cells[field.name]) for field in fields(kind)]
        return kind(*(cell if field.type is str else int(cell) if cell else None for field, cell in given))

    with gzip.open(path, "rt", newline="") as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    kind = Gemm if "lda" in lines[0] else Blas if "function" in lines[0] else Matmul
    return [(build(kind, cells), build(Outcome, cells)) for cells in lines]


def write(path: Path, table: Iterable[tuple[Row, Outcome]]) -> None:
    """The rows must be of one kind. Equal tables give equal files."""
    entries = list(table)
    lines = [[field.name for part in entries[0] for field in fields(part)]]
    lines += [[*astuple(row), *astuple(outcome)] for row, outcome in entries]
    text = "".join("\t".join("" if cell is None else str(cell) for cell in line) + "\n" for line in lines)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))
