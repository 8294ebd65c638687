"""Describes calls of cuDNN's backend API as plain data, as calls.py does for the legacy API."""

from rules.cudnn.calls import FLOAT, call, packed_strides
from support import api

HANDLE, DATA_TYPE, INT64, REAL, POINTER, CONVOLUTION_MODE, HEURISTIC_MODE = 0, 1, 3, 4, 6, 7, 8
POINTWISE_MODE, DESCRIPTOR, REDUCTION_OPERATOR, NORM_MODE, NORM_PHASE = 14, 15, 18, 27, 28
ENUMS = api.enum_values("cudnnBackend")


def attribute(name, kind, values):
    args = {"attributeType": kind, "elementCount": len(values), "arrayOfElements": list(values)}
    return call("BackendSetAttribute", attributeName=ENUMS[f"CUDNN_ATTR_{name}"], **args)


def describe(kind, prefix=None, **attributes):
    """A descriptor that is not finalized yet. Each attribute is (type, values), or is left out if `values` is None."""
    given = {name: value for name, value in attributes.items() if value[1] is not None}
    steps = [attribute(f"{prefix or kind}_{name}", *value) for name, value in given.items()]
    return {"backend": ENUMS[f"CUDNN_BACKEND_{kind}_DESCRIPTOR"], "steps": steps}


def finalized(descriptor):
    return {**descriptor, "steps": [*descriptor["steps"], call("BackendFinalize")]}


def finalize(descriptor):
    return call("BackendFinalize", descriptor=descriptor)


def set_on(descriptor, name, kind, values):
    case = attribute(name, kind, values)
    case["args"]["descriptor"] = descriptor
    return case


def _part(descriptor):
    return DESCRIPTOR, descriptor and [finalized(descriptor)]


def tensor(*dims, type=FLOAT, uid=1, **changes):
    values = {"DIMENSIONS": dims, "STRIDES": packed_strides(dims), "BYTE_ALIGNMENT": [16], "UNIQUE_ID": [uid]} | changes
    return describe("TENSOR", DATA_TYPE=(DATA_TYPE, [type]), **{name: (INT64, v) for name, v in values.items()})


def convolution(rank=2, pad=0, stride=1, dilation=1, **changes):
    values = {"SPATIAL_DIMS": [rank], "PRE_PADDINGS": [pad] * rank, "POST_PADDINGS": [pad] * rank}
    values |= {"FILTER_STRIDES": [stride] * rank, "DILATIONS": [dilation] * rank} | changes
    modes = {"COMP_TYPE": (DATA_TYPE, [FLOAT]), "CONV_MODE": (CONVOLUTION_MODE, [1])}
    return describe("CONVOLUTION", **modes, **{name: (INT64, v) for name, v in values.items()})


CONVOLUTIONS = {
    "FORWARD": ("FORWARD", "X", "W", "Y"),
    "BACKWARD_DATA": ("BWD_DATA", "DX", "W", "DY"),
    "BACKWARD_FILTER": ("BWD_FILTER", "X", "DW", "DY"),
}


def _tensors(shapes, **options):
    """Their ids count from 1."""
    return {role: _part(dims and tensor(*dims, uid=i, **options)) for i, (role, dims) in enumerate(shapes.items(), 1)}


def convolve(x=(2, 4, 8, 8), w=(6, 4, 3, 3), y=(2, 6, 6, 6), direction="FORWARD", window=None, **options):
    prefix, *roles = CONVOLUTIONS[direction]
    tensors = _tensors(dict(zip(roles, (x, w, y), strict=True)), **options)
    rest = {"CONV_DESC": _part(window or convolution()), "ALPHA": (REAL, [1.0]), "BETA": (REAL, [0.0])}
    return describe(f"OPERATION_CONVOLUTION_{direction}", f"OPERATION_CONVOLUTION_{prefix}", **tensors, **rest)


def matmul(a=(2, 8, 16), b=(2, 16, 4), c=(2, 8, 4)):
    product = describe("MATMUL", COMP_TYPE=(DATA_TYPE, [FLOAT]))
    return describe("OPERATION_MATMUL", **_tensors({"ADESC": a, "BDESC": b, "CDESC": c}), DESC=_part(product))


def pointwise_add(x=(2, 4, 8, 8), b=(1, 4, 1, 1), y=(2, 4, 8, 8)):
    addition = describe("POINTWISE", MODE=(POINTWISE_MODE, [0]), MATH_PREC=(DATA_TYPE, [FLOAT]))
    tensors = _tensors({"XDESC": x, "BDESC": b, "YDESC": y})
    return describe("OPERATION_POINTWISE", **tensors, PW_DESCRIPTOR=_part(addition))


def reduction(x=(2, 4, 8, 8), y=(1, 4, 1, 1)):
    total = describe("REDUCTION", OPERATOR=(REDUCTION_OPERATOR, [0]), COMP_TYPE=(DATA_TYPE, [FLOAT]))
    return describe("OPERATION_REDUCTION", **_tensors({"XDESC": x, "YDESC": y}), DESC=_part(total))


def graph(*operations):
    parts = [finalized(operation) for operation in operations]
    return describe("OPERATIONGRAPH", HANDLE=(HANDLE, [0]), OPS=(DESCRIPTOR, parts or None))


def plan(operation):
    """With the engine that cuDNN's heuristic puts first."""
    heuristic = describe("ENGINEHEUR", OPERATION_GRAPH=_part(graph(operation)), MODE=(HEURISTIC_MODE, [0]))
    engine = describe("ENGINECFG") | {"first_result_of": finalized(heuristic)}
    return describe("EXECUTION_PLAN", HANDLE=(HANDLE, [0]), ENGINE_CONFIG=(DESCRIPTOR, [engine]))


def variant_pack(ids=(1, 2, 3), offsets=(0, 1 << 20, 2 << 20), workspace=4 << 20):
    """Offsets are in bytes from an aligned device address, and None is NULL."""
    pointers = [None if offset is None else {"offset": offset} for offset in (*offsets, workspace)]
    lists = {"UNIQUE_IDS": (INT64, ids), "DATA_POINTERS": (POINTER, pointers[:-1])}
    return describe("VARIANT_PACK", **lists, WORKSPACE=(POINTER, pointers[-1:]))


def execute(operation=None, pack=None):
    parts = {"executionPlan": plan(operation or convolve()), "variantPack": pack or variant_pack()}
    return call("BackendExecute", **{name: finalized(part) for name, part in parts.items()})
