"""Makes a row's calls, inside a job that has tests/ and tests/sim/ on its PYTHONPATH.

machine = Machine()
machine.make(Gemm(lda=31))                 # Outcome(status=7), from whichever cuBLAS the loader finds
machine.make(Gemm(), forced=Outcome(15))   # simulated libraries only
"""

import ctypes
import os
import re
from ctypes import byref, c_int, c_int8, c_int64

import simgpu
from measured import routines
from measured.rows import COMPUTE_TYPES, TYPES, Blas, Gemm, Matmul, Outcome, Row
from simgpu import cublas, cublasLt, cuda, int64s, new, ok

BUFFER_BYTES = 1 << 26
WORKSPACE_BYTES = 1 << 25
BATCH_STRIDE = 1 << 18
POINTERS_IN_AN_ARRAY = 4
_BUFFER_NAMES = ("A", "B", "C", "D", "workspace", "extra")

# Attributes by the ends of their names: each one's number and type.
_LAYOUT = {"TYPE": (0, c_int), "ORDER": (1, c_int), "ROWS": (2, c_int64), "COLS": (3, c_int64), "LD": (4, c_int64)}
_LAYOUT |= {"BATCH_COUNT": (5, c_int), "STRIDED_BATCH_OFFSET": (6, c_int64), "PLANE_OFFSET": (7, c_int64)}
_LAYOUT |= {"BATCH_MODE": (8, c_int)}
_OPERATION = {"POINTER_MODE": (2, c_int), "TRANSA": (3, c_int), "TRANSB": (4, c_int), "TRANSC": (5, c_int)}
_OPERATION |= {"EPILOGUE": (7, c_int), "BIAS_POINTER": (8, c_int64), "EPILOGUE_AUX_POINTER": (11, c_int64)}
_OPERATION |= {"EPILOGUE_AUX_LD": (12, c_int64), "FAST_ACCUM": (25, c_int8)}
_OPERATION |= {"BIAS_DATA_TYPE": (26, c_int), "A_SCALE_MODE": (31, c_int), "B_SCALE_MODE": (32, c_int)}
_OPERATION |= {"COMPUTE_TYPE": (0, c_int), "SCALE_TYPE": (1, c_int), "FILL_MODE": (6, c_int)}
_OPERATION |= {f"{name}_SCALE_POINTER": (17 + index, c_int64) for index, name in enumerate("ABCD")}
_OPERATION |= {"AMAX_D_POINTER": (21, c_int64), "EPILOGUE_AUX_DATA_TYPE": (22, c_int), "SM_COUNT_TARGET": (15, c_int)}
_OPERATION |= {"BIAS_BATCH_STRIDE": (10, c_int64), "EPILOGUE_AUX_BATCH_STRIDE": (13, c_int64)}
_PREFERENCE = {"MAX_WORKSPACE_BYTES": (1, c_int64), "IMPL_MASK": (12, c_int64)}
_PREFERENCE |= {f"MIN_ALIGNMENT_{name}_BYTES": (5 + index, c_int) for index, name in enumerate("ABCD")}
_DESCRIPTORS = {"op": ("MatmulDesc", _OPERATION), "preference": ("MatmulPreference", _PREFERENCE)}
_DESCRIPTORS |= dict.fromkeys("ABCD", ("MatrixLayout", _LAYOUT))

# The pointers of routines that are to the host's memory, and those that are to arrays of pointers.
_ON_HOST = r"\w+ (result|c|s)|cublas.ge(ls|qrf|trs)Batched info|cublasSet\w+ [Ax]|cublasGet\w+ [By]"
_POINTER_ARRAYS = r"(?!\w+Strided)\w+Batched ([ABC]|Ainv|\w+[aA]rray)"


def parameters(function: str) -> list[str]:
    """The parameters of a GEMM or GEMV, in order. Arrays go by the names of the single values that they replace."""
    if "gemv" in function:
        names = "handle transa m n alpha A lda strideA B incx strideB beta C incy strideC batchCount"
    else:
        names = "handle transa transb m n k alpha A Atype lda strideA B Btype ldb strideB beta C Ctype ldc strideC"
        names += " group_count batchCount computeType algo"
    present = {
        "stride[ABC]": "Strided" in function,
        "[ABC]type": "Ex" in function,
        "group_count": "Grouped" in function,
        "batchCount": "Batched" in function,
        "computeType": "cublasGemm" in function,
        "algo": "cublasGemm" in function and "Grouped" not in function,
    }
    absent = "|".join(pattern for pattern, there in present.items() if not there)
    return [name for name in names.split() if not re.fullmatch(absent, name)]


def _changes(row: Row) -> list[tuple[str, str, int]]:
    words = (re.fullmatch(r"([\w.]+)([=+])(-?\d+)", word).groups() for word in row.changes.split())
    return [(name, sign, int(value)) for name, sign, value in words]


def _changed(arguments: dict, row: Row) -> dict:
    changes = [change for change in _changes(row) if change[0] in arguments]
    return arguments | {name: value if sign == "=" else arguments[name] + value for name, sign, value in changes}


class Machine:
    """Handles and zeroed buffers on device 0."""

    def __init__(self, buffer_bytes: int = BUFFER_BYTES) -> None:
        simgpu.context()
        self.simulated = hasattr(cuda.load(), "simInject")
        self._handle, self._lt_handle = new(cublas.cublasCreate_v2), new(cublasLt.cublasLtCreate)
        self._buffers = {name: self._zeroed(buffer_bytes) for name in _BUFFER_NAMES}
        self._pointer_arrays: dict[int, int] = {}
        # Neither 0 nor 1 in any type, since cuBLAS takes short cuts for those.
        self._scalar, self._zero = (ctypes.c_ubyte * 32)(*[1] * 32), (ctypes.c_ubyte * 32)()
        self._host = ctypes.create_string_buffer(1 << 16)

    def make(self, row: Row, forced: Outcome | None = None) -> Outcome:
        """Makes the row's calls and waits for them. With `forced`, a simulated library is made to end that way."""
        outcome = self.start(row, forced)
        self.wait()
        return outcome

    def start(self, row: Row, forced: Outcome | None = None) -> Outcome:
        """`make`, without the wait."""
        return {Gemm: self._gemm, Matmul: self._matmul, Blas: self._routine}[type(row)](row, forced)

    def wait(self) -> None:
        if not self.simulated:
            ok(cuda.cuCtxSynchronize())

    def _zeroed(self, size: int) -> int:
        address = simgpu.alloc(size)
        if not self.simulated:
            ok(cuda.cuMemsetD8_v2(address, 0, size))
        return address

    def _pointer_array(self, first: int) -> int:
        if first not in self._pointer_arrays:
            pointers = int64s(*(first + index * BATCH_STRIDE for index in range(POINTERS_IN_AN_ARRAY)))
            self._pointer_arrays[first] = self._zeroed(256)
            if not self.simulated:
                ok(cuda.cuMemcpyHtoD_v2(self._pointer_arrays[first], pointers, ctypes.sizeof(pointers)))
        return self._pointer_arrays[first]

    def _gemm(self, row: Gemm, forced: Outcome | None) -> Outcome:
        if row.batch < 0 and not self.simulated:
            raise ValueError("real cuBLAS may launch a negative batch, which can hang the GPU")
        values = vars(row) | self._buffers | {name: TYPES[getattr(row, name)] for name in ("Atype", "Btype", "Ctype")}
        values |= {"handle": self._handle, "alpha": self._scalar, "beta": self._scalar, "incx": 1, "incy": 1}
        values |= {"batchCount": row.batch, "computeType": (COMPUTE_TYPES | TYPES)[row.compute], "group_count": 2}
        values |= dict.fromkeys(("strideA", "strideB", "strideC"), BATCH_STRIDE)
        values["A"] += row.A_offset
        if "Batched" in row.function and "Strided" not in row.function:
            values |= {name: self._pointer_array(values[name]) for name in "ABC"}
        if "Grouped" in row.function:
            first = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), 8) | {"transa": 1, "transb": 0, "batchCount": 1}
            for name, value in first.items():
                wide = row.function.endswith("_64") and not name.startswith("trans")
                values[name] = ((c_int64 if wide else c_int) * 2)(value, values[name])
        on_device = "pointerMode=1" in row.changes.split()
        if on_device:
            values |= dict.fromkeys(("alpha", "beta"), self._buffers["extra"])
            ok(cublas.cublasSetPointerMode_v2(self._handle, 1))
        outcome = self._call(row, {name: values[name] for name in parameters(row.function)}, forced)
        if on_device:
            ok(cublas.cublasSetPointerMode_v2(self._handle, 0))
        return outcome

    @staticmethod
    def _call(row: Gemm | Blas, arguments: dict, forced: Outcome | None) -> Outcome:
        if forced:
            simgpu.inject(f"{row.function}={forced.status}")
        return Outcome(getattr(cublas, row.function)(*_changed(arguments, row).values()))

    def _routine(self, row: Blas, forced: Outcome | None) -> Outcome:
        given = routines.legal_numbers(row.function) | {"alpha": self._scalar, "beta": self._scalar}
        # No pivoting, and a handle of its own for a setter, whose effect would last.
        given |= {"P": 0, "devIpiv": 0}
        setter = re.match(r"cublasSet(?!Matrix|Vector)", row.function)
        given["handle"] = new(cublas.cublasCreate_v2) if setter else self._handle
        names = routines.signature(row.function)
        arguments = {name: given[name] if name in given else self._pointer(row.function, name) for name in names}
        outcome = self._call(row, arguments, forced)
        if setter:
            ok(cublas.cublasDestroy_v2(given["handle"]))
        return outcome

    def _pointer(self, function: str, name: str) -> int:
        if re.fullmatch(_ON_HOST, f"{function} {name}"):
            return ctypes.addressof(self._host)
        buffer = {"A": "A", "B": "B", "x": "B", "C": "C", "y": "C"}.get(name.removesuffix("array"), "D")
        is_array = name != "devInfoArray" and re.fullmatch(_POINTER_ARRAYS, f"{function} {name}")
        return self._pointer_array(self._buffers[buffer]) if is_array else self._buffers[buffer]

    def _descriptors(self, row: Matmul) -> dict[str, int]:
        shapes = {"A": (row.k, row.m) if row.transa else (row.m, row.k), "C": (row.m, row.n), "D": (row.m, row.n)}
        shapes["B"] = (row.n, row.k) if row.transb else (row.k, row.n)
        made = {
            name: new(cublasLt.cublasLtMatrixLayoutCreate, TYPES[getattr(row, f"{name}type")], rows, columns, rows)
            for name, (rows, columns) in shapes.items()
        }
        made["op"] = new(cublasLt.cublasLtMatmulDescCreate, COMPUTE_TYPES[row.compute], TYPES[row.scale])
        made["preference"] = new(cublasLt.cublasLtMatmulPreferenceCreate)
        usual = [("op.TRANSA", "=", row.transa), ("op.TRANSB", "=", row.transb)]
        usual.append(("preference.MAX_WORKSPACE_BYTES", "=", WORKSPACE_BYTES))
        for path, sign, value in (change for change in usual + _changes(row) if "." in change[0]):
            owner, attribute = path.split(".")
            kind, attributes = _DESCRIPTORS[owner]
            number, c_type = attributes[attribute]
            data = c_type(value if sign == "=" else self._buffers["extra"] + value)
            ok(getattr(cublasLt, f"cublasLt{kind}SetAttribute")(made[owner], number, byref(data), ctypes.sizeof(data)))
        return made

    def _matmul(self, row: Matmul, forced: Outcome | None) -> Outcome:
        made = self._descriptors(row)
        values = self._buffers | {f"{name}desc": made[name] for name in "ABCD"} | {"operationDesc": made["op"]}
        values |= {"handle": self._lt_handle, "preference": made["preference"], "requestedAlgoCount": 1}
        values |= {"alpha": self._scalar, "beta": self._zero, "algo": (ctypes.c_ubyte * 96)(), "stream": 0}
        values |= {"A": values["A"] + row.A_offset, "workspaceSizeInBytes": WORKSPACE_BYTES, "matmul": 1}
        mode = next((value for name, _, value in _changes(row) if name == "op.POINTER_MODE"), 0)
        on_device = {0: (), 4: ("alpha",)}.get(mode, ("alpha", "beta"))
        values |= dict.fromkeys(on_device, self._buffers["extra"])
        values = _changed(values | {"inPlace": 0}, row)
        if values["inPlace"]:
            values["D"] = values["C"]
        if forced:
            self._force_lt(forced, queries=values["algo"] != 0)
        outcome = self._query_and_run(values)
        for owner, descriptor in made.items():
            ok(getattr(cublasLt, f"cublasLt{_DESCRIPTORS[owner][0]}Destroy")(descriptor))
        return outcome

    @staticmethod
    def _force_lt(forced: Outcome, queries: bool) -> None:
        os.environ["SIM_ENGINES"] = "0" if forced.algos == 0 else "1"
        matmul_status = (forced.matmul_status or 0) if queries else forced.status
        simgpu.inject(f"cublasLtMatmulAlgoGetHeuristic={forced.status};cublasLtMatmul={matmul_status}")

    @staticmethod
    def _query_and_run(values: dict) -> Outcome:
        def pick(names: str) -> list:
            return [values[name] for name in names.split()]

        matmul = pick("handle operationDesc alpha A Adesc B Bdesc beta C Cdesc D Ddesc algo")
        matmul += pick("workspace workspaceSizeInBytes stream")
        if values["algo"] == 0:
            return Outcome(cublasLt.cublasLtMatmul(*matmul))
        found = c_int()
        query = pick("handle operationDesc Adesc Bdesc Cdesc Ddesc preference requestedAlgoCount algo")
        status = cublasLt.cublasLtMatmulAlgoGetHeuristic(*query, byref(found))
        runs = values["matmul"] and found.value and not status
        return Outcome(status, found.value, cublasLt.cublasLtMatmul(*matmul) if runs else None)


class QueriesWithoutGpu(Machine):
    """cuBLASLt 11 and 12 check a query's arguments before they need a GPU, if the handle is a block of zeros.

    That is outside their contract, and a legal query then fails with NOT_SUPPORTED.
    """

    def __init__(self) -> None:
        self.simulated = True
        self._host = ctypes.create_string_buffer(1 << 20)
        self._lt_handle = self._scalar = self._zero = ctypes.addressof(self._host)
        self._buffers = {name: (index + 1) << 32 for index, name in enumerate(_BUFFER_NAMES)}
