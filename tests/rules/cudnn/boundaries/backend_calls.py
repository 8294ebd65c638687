"""Both sides of each limit of the backend API, but for a convolution's shapes."""

from rules.cudnn.backend import (
    DESCRIPTOR,
    ENUMS,
    INT64,
    convolution,
    convolve,
    describe,
    execute,
    finalize,
    finalized,
    matmul,
    plan,
    pointwise_add,
    reduction,
    set_on,
    tensor,
    variant_pack,
)
from rules.cudnn.boundary import LIKELY, ON_GPU, ONLY_8, ONLY_9, REFUSED, of
from rules.cudnn.calls import DOUBLE, HALF, INT8, INT8X4, call, changed

INT32_TAG, BOOLEAN_TAG = 23, 2
BLANK_TENSOR, BLANK_OPERATION = describe("TENSOR"), describe("OPERATION_CONVOLUTION_FORWARD")
X = "OPERATION_CONVOLUTION_FORWARD_X"
NEEDS_WORKSPACE = convolve((4, 8, 9, 7), (4, 8, 3, 3), (4, 4, 7, 5), type=HALF)


def finalizing(*rows):
    return [(finalize(bad), finalize(good), *rest) for bad, good, *rest in rows]


def with_input(part):
    operation = convolve()
    operation["steps"][0]["args"]["arrayOfElements"] = [part]
    return operation


def dimensions(descriptor=BLANK_TENSOR, kind=INT64, values=(1, 1, 1)):
    return set_on(descriptor, "TENSOR_DIMENSIONS", kind, values)


def read_id(descriptor):
    query = {"attributeName": ENUMS["CUDNN_ATTR_TENSOR_UNIQUE_ID"], "attributeType": INT64, "requestedElementCount": 1}
    return call("BackendGetAttribute", descriptor=descriptor, **query)


def create(kind):
    return call("BackendCreateDescriptor", descriptorType=ENUMS[f"CUDNN_BACKEND_{kind}_DESCRIPTOR"])


def run(**pack):
    return execute(pack=variant_pack(**pack))


BOUNDARIES = [
    *of(
        "backend.tensor",
        *finalizing(
            (tensor(*[1] * 9), tensor(*[1] * 8), "9 dimensions"),
            (tensor(2, 3), tensor(2, 3, 1), "cuDNN 8 takes 3 to 8", ONLY_8),
            (tensor(2, 3, 4, STRIDES=[4, 1]), tensor(2**20, 2**20, 4), "3 dimensions but 2 strides"),
            (tensor(2, 3, 4, STRIDES=[-12, 4, 1]), tensor(2, 3, 4, STRIDES=[0, 4, 1]), "STRIDES is [-12, 4, 1]"),
            (tensor(2, -1, 4), tensor(2, 0, 4), "DIMENSIONS is [2, -1, 4]"),
        ),
    ),
    *of(
        "backend.alignment",
        *finalizing(
            (tensor(2, 3, 4, type=DOUBLE, BYTE_ALIGNMENT=[4]), tensor(2, 3, 4, BYTE_ALIGNMENT=[4]), "multiple of 8"),
            (tensor(2, 3, 4, BYTE_ALIGNMENT=None), tensor(2, 3, 4, type=INT8, BYTE_ALIGNMENT=None), "never set"),
        ),
    ),
    *of(
        "backend.type",
        *finalizing(
            (tensor(2, 4, 4, type=INT8X4), tensor(2, 4, 4, type=INT8), "INT8x4", REFUSED),
            (tensor(2, 4, 4, type=14), tensor(2, 4, 4, type=13), "is a compute type"),
        ),
    ),
    *of(
        "backend.window",
        *finalizing(
            (convolution(dilation=0), convolution(), "DILATIONS is [0, 0]; each value must be at least 1"),
            (convolution(pad=-1), convolution(PRE_PADDINGS=None), "PRE_PADDINGS is [-1, -1]"),
            (convolution(FILTER_STRIDES=[1]), convolution(1), "has 1 value, but the convolution has 2"),
            (convolution(7), convolution(6), "from 1 to 6"),
        ),
    ),
    *of("backend.pack", *finalizing((variant_pack(ids=(1, 2)), variant_pack(), "2 tensor ids but 3 data pointers"))),
    *of(
        "backend.incomplete",
        *finalizing(
            (convolve(w=None), convolve(), "FORWARD_W was never set"),
            (with_input(tensor(2, 4, 8, 8)), with_input(finalized(tensor(2, 4, 8, 8))), "was not finalized"),
            (convolve(window=convolution(stride=0)), convolve(), "CONV_DESC had failed to finalize"),
            (pointwise_add(b=None), pointwise_add(), "BDESC was never set"),
            (matmul(c=None), matmul(), "CDESC was never set", REFUSED),
        ),
    ),
    *of(
        "backend.matmul",
        *finalizing(
            (matmul(b=(2, 17, 4)), matmul(), "has 16 columns but BDESC [2, 17, 4] has 17 rows"),
            (matmul(c=(2, 4, 8)), matmul(), "gives 8 by 4 matrices"),
            (matmul(b=(3, 16, 4), c=(3, 8, 4)), matmul(b=(4, 16, 4), c=(4, 8, 4)), "neither divides"),
            (matmul(c=(1, 8, 4)), matmul(b=(1, 16, 4)), "must be 2", ONLY_9),
            (matmul(b=(1, 2, 16, 4)), matmul(), "has 3 dimensions but BDESC [1, 2, 16, 4] has 4", REFUSED),
        ),
    ),
    *of(
        "backend.pointwise",
        *finalizing(
            (pointwise_add(b=(4, 1, 1)), pointwise_add(), "has 4 dimensions but BDESC [4, 1, 1] has 3"),
            (pointwise_add(b=(1, 3, 1, 1)), pointwise_add(), "do not broadcast", ONLY_8),
        ),
    ),
    *of("backend.reduction", *finalizing((reduction(y=(1, 3, 1, 1)), reduction(y=(1, 2, 1, 1)), "does not divide"))),
    *of(
        "backend.order",
        (dimensions(finalized(tensor(1, 1, 1))), dimensions(), "already finalized", {"status": "FINALIZED_ALREADY"}),
        (
            read_id(tensor(1, 1, 1)),
            read_id(finalized(tensor(1, 1, 1))),
            "never finalized",
            {"status": "NOT_INITIALIZED"},
        ),
    ),
    *of(
        "backend.attribute",
        (dimensions(kind=INT32_TAG), dimensions(), "of type INT64, not INT32", {"status": "ATTRIBUTE_TYPE"}),
        (dimensions(values=[]), dimensions(values=[1]), "was given 0 values"),
        (dimensions(describe("CONVOLUTION")), dimensions(), "is not an attribute of a CONVOLUTION descriptor"),
        (
            set_on(BLANK_OPERATION, X, DESCRIPTOR, [None]),
            set_on(BLANK_OPERATION, X, DESCRIPTOR, [BLANK_TENSOR]),
            "NULL",
        ),
    ),
    *of(
        "version.feature",
        (create("KERNEL_CACHE"), create("OPERATION_RNG"), "cuDNN 8.9.7 does not have", {"status": "ALLOC_FAILED"}),
        (
            set_on(describe("OPERATIONGRAPH"), "OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED", BOOLEAN_TAG, [1]),
            dimensions(),
            "does not have CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED",
        ),
        **ONLY_8,
    ),
    *of(
        "backend.order",
        (changed(run(), executionPlan=plan(convolve())), changed(run(), variantPack=variant_pack()), "never finalized"),
        **ON_GPU,
        status="NOT_FINALIZED",
    ),
    *of(
        "backend.binding",
        (run(ids=(1, 7, 3)), run(ids=(3, 2, 1)), "no entry for tensor 2 [6, 4, 3, 3]"),
        (run(offsets=(None, 256, 512)), run(), "a NULL pointer for tensor 1"),
        **ON_GPU,
    ),
    *of(
        "backend.misaligned",
        (
            run(offsets=(8, 256, 512)),
            run(offsets=(16, 256, 512)),
            "alignment of 16 bytes",
            {"status": "MISALIGNED_POINTER"},
        ),
        **ON_GPU,
    ),
    *of(
        "backend.workspace",
        (execute(NEEDS_WORKSPACE, variant_pack(workspace=None)), run(), "no workspace", LIKELY),
        **ON_GPU,
    ),
]
