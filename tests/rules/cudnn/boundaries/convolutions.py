"""Both sides of each limit of a convolution, in the legacy API and in the backend."""

from rules.cudnn import backend
from rules.cudnn.backend import convolve, finalize
from rules.cudnn.boundaries.operations import CHECKED, spoilt
from rules.cudnn.boundary import LIKELY, ON_GPU, ONLY_8, REFUSED, WARNED, of
from rules.cudnn.calls import (
    DOUBLE,
    HALF,
    INT8,
    NHWC,
    VECTORS,
    changed,
    descriptor,
    set_activation,
    set_convolution,
    set_filter,
    strided,
    tensor,
)
from rules.cudnn.operations import X, convolution

SIZE_QUERY = "GetConvolutionNdForwardOutputDim"
NO_HANDLE = {"handle": "none"}
IMPLICIT_GEMM, DIRECT, FFT, WINOGRAD_NONFUSED = 0, 3, 4, 7


def weights(*dims, **options):
    return descriptor(set_filter(*dims, **options))


def in_backend(bad, says, good=None, fields=None):
    return finalize(bad), finalize(good or convolve()), says, NO_HANDLE | (fields or {})


def with_strides(position, dims, strides):
    operation = convolve()
    operation["steps"][position]["args"]["arrayOfElements"] = [
        backend.finalized(backend.tensor(*dims, STRIDES=strides))
    ]
    return operation


def run_with(algorithm, **options):
    return changed(convolution(**options), algo=algorithm)


def one_sample(side):
    return convolve((1, 1, 2**15, side), (1, 1, 1, 1), (1, 1, 2**15, side))


BOUNDARIES = [
    *of(
        "convolution.rank",
        spoilt(convolution(), "wDesc [8, 4, 3] has 3 dimensions, but a convolution over 2", wDesc=weights(8, 4, 3)),
        in_backend(
            convolve(window=backend.convolution(3)),
            "needs 5",
            convolve((2, 2, 4, 8, 8), (2, 6, 4, 3, 3), (2, 2, 6, 6, 6)),
        ),
        **CHECKED,
    ),
    *of("convolution.empty", in_backend(convolve(x=(0, 4, 8, 8), y=(0, 6, 6, 6)), "the batch is empty")),
    *of(
        "convolution.channels",
        spoilt(convolution(), "has 4 channels, but the filter wDesc [8, 3, 3, 3] expects 3", wDesc=weights(8, 3, 3, 3)),
        spoilt(convolution(x=(2, 3, 8, 8)), "seem to come last", xDesc=tensor(2, 8, 8, 3)),
        spoilt(convolution("ConvolutionBackwardData"), "has 7 channels, but the filter", dyDesc=tensor(2, 7, 6, 6)),
        spoilt(
            convolution(SIZE_QUERY, groups=2),
            "expects 4 in each of 2 groups",
            NO_HANDLE,
            filterDesc=weights(8, 4, 3, 3),
        ),
        in_backend(convolve(w=(5, 2, 3, 3), y=(2, 5, 6, 6)), "do not divide into 2 groups", convolve(w=(6, 2, 3, 3))),
        **CHECKED,
    ),
    *of(
        "convolution.groups",
        spoilt(convolution(), "cuDNN infers 2 groups, not the 1", wDesc=weights(8, 2, 3, 3)),
        **ON_GPU | WARNED,
    ),
    *of(
        "convolution.small-input",
        (
            convolution(SIZE_QUERY, size=5, dilation=2),
            convolution(SIZE_QUERY, size=4, dilation=2),
            "spans 9 at a dilation of 2",
        ),
        in_backend(
            convolve(x=(2, 4, 2, 8), y=(2, 6, 1, 6)), "is 2 with padding", convolve(x=(2, 4, 3, 8), y=(2, 6, 1, 6))
        ),
    ),
    *of(
        "convolution.output",
        spoilt(convolution(stride=2), "gives [2, 8, 3, 3]", yDesc=tensor(2, 8, 4, 4)),
        spoilt(
            convolution("GetConvolutionBackwardFilterAlgorithm_v7"), "gives [2, 8, 6, 6]", diffDesc=tensor(3, 8, 6, 6)
        ),
        in_backend(
            convolve(direction="BACKWARD_DATA", window=backend.convolution(POST_PADDINGS=[1, 0])),
            "gives [2, 6, 7, 6]",
            convolve(y=(2, 6, 7, 6), window=backend.convolution(POST_PADDINGS=[1, 0])),
        ),
        **CHECKED,
    ),
    *of(
        "convolution.strides",
        spoilt(convolution(), "[256, 64, -8, 1]", xDesc=strided(X, [256, 64, -8, 1])),
        in_backend(with_strides(0, X, [256, 63, 8, 1]), "overlap", with_strides(0, X, [260, 65, 8, 1])),
        in_backend(
            with_strides(1, (6, 4, 3, 3), [40, 9, 3, 1]), "must be dense", with_strides(1, (6, 4, 3, 3), [36, 1, 12, 4])
        ),
        **CHECKED,
    ),
    *of(
        "operation.vectors",
        spoilt(convolution(), "a quarter of its channels", xDesc=tensor(*X, format=VECTORS)),
        **CHECKED | LIKELY,
    ),
    *of(
        "convolution.bias",
        spoilt(convolution("ConvolutionBackwardBias"), "must be [1, 8, 1, 1]", dbDesc=tensor(8, 1, 1, 1)),
        **CHECKED,
    ),
    *of(
        "convolution.types",
        spoilt(convolution(type=HALF), "the input is HALF, the filter FLOAT", wDesc=weights(8, 4, 3, 3)),
        spoilt(
            convolution(), "FLOAT data must be computed in FLOAT", convDesc=descriptor(set_convolution(type=DOUBLE))
        ),
        (
            convolution("ConvolutionBackwardData", type=INT8),
            convolution("ConvolutionBackwardData", type=HALF),
            "no kernel for INT8",
        ),
        **ON_GPU | REFUSED,
    ),
    *of(
        "convolution.spatial",
        (convolution(x=(2, 4, 8)), convolution(x=(2, 4, 1, 8), size=1), "has 1 spatial dimension"),
        **ON_GPU | REFUSED,
    ),
    *of(
        "convolution.spatial",
        (convolution(x=(2, 4, 4, 4, 4, 4)), convolution(x=(2, 4, 4, 4, 4)), "at most 3"),
        **ON_GPU,
        status="NOT_INITIALIZED",
    ),
    *of(
        "convolution.algorithm",
        (run_with(DIRECT), run_with(IMPLICIT_GEMM), "DIRECT is not implemented"),
        (run_with(FFT, stride=2), run_with(IMPLICIT_GEMM, stride=2), "FFT needs a stride of 1, not [2, 2]"),
        (run_with(WINOGRAD_NONFUSED, size=7), run_with(IMPLICIT_GEMM, size=7), "3 by 3 or 5 by 5"),
        (run_with(FFT, x=(1, 4, 300, 300)), run_with(IMPLICIT_GEMM, x=(1, 4, 300, 300)), "[1, 4, 300, 300]", LIKELY),
        **ON_GPU | REFUSED,
    ),
    *of(
        "convolution.layouts",
        spoilt(
            convolution("ConvolutionBackwardFilter"), "xDesc is NHWC, dwDesc is NCHW", xDesc=tensor(*X, format=NHWC)
        ),
        **ON_GPU | REFUSED | LIKELY,
    ),
    *of(
        "activation.mode",
        spoilt(
            convolution("ConvolutionBiasActivationForward"), "is SIGMOID", activationDesc=descriptor(set_activation(0))
        ),
        **ON_GPU | REFUSED,
    ),
    *of(
        "convolution.large-sample",
        in_backend(one_sample(2**16), "spans 2,147,483,648", one_sample(2**16 - 1)),
        **REFUSED | ONLY_8,
    ),
    *of(
        "argument.misaligned",
        (changed(convolution(), w={"offset": 2}), changed(convolution(), w={"offset": 16}), "multiple of 4 bytes"),
        **ON_GPU | {"status": "MISALIGNED_POINTER"},
    ),
]
