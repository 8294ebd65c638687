"""Both sides of each limit of the legacy setters."""

from rules.cudnn.boundary import ONLY_8, ONLY_9, REFUSED, WARNED, of
from rules.cudnn.calls import (
    BFLOAT16,
    DOUBLE,
    FLOAT,
    GRU,
    HALF,
    INT8,
    INT8X4,
    INT8X32,
    INT32,
    INT64,
    NCHW,
    NHWC,
    UNSET,
    VECTORS,
    call,
    changed,
    descriptor,
    set_activation,
    set_attention,
    set_convolution,
    set_filter,
    set_pooling,
    set_rnn,
    set_rnn_data,
    set_seq_data,
    set_strided,
    set_tensor,
)

MOST = 2**31 - 1
OLD_RNN_API = ONLY_8 | {"handle": "blank"}


def tensor4d(n, c=4, h=2, w=2, type=FLOAT, format=NCHW):
    return call("SetTensor4dDescriptor", format=format, dataType=type, n=n, c=c, h=h, w=w)


def strided4d(batch_stride):
    sizes = {"n": 2, "c": 1, "h": 1, "w": 1, "nStride": batch_stride, "cStride": 1, "hStride": 1, "wStride": 1}
    return call("SetTensor4dDescriptorEx", **sizes)


def convolution2d(**changes):
    return call("SetConvolution2dDescriptor", **{"u": 1, "v": 1, "dilation_h": 1, "dilation_w": 1} | changes)


def pooling2d(**changes):
    sizes = dict.fromkeys(("windowHeight", "windowWidth", "verticalStride", "horizontalStride"), 1)
    return call("SetPooling2dDescriptor", **sizes | changes)


def lrn(**changes):
    return call("SetLRNDescriptor", **{"lrnN": 16, "lrnAlpha": 1e-4, "lrnBeta": 0.01, "lrnK": 1e-5} | changes)


def transform(rank=4, **changes):
    return call("SetTensorTransformDescriptor", nbDims=rank, padBeforeA=None, padAfterA=None, foldA=None, **changes)


def clip(lower):
    return call("RNNSetClip_v8", clipMode=1, lclip=lower, rclip=1.0)


def old_rnn(**changes):
    return call("SetRNNDescriptor_v6", **{"rnnDesc": UNSET, "hiddenSize": 16, "numLayers": 1} | changes)


def project(size, **network):
    return call("SetRNNProjectionLayers", rnnDesc=descriptor(set_rnn(**network)), recProjSize=size)


def dropout(probability):
    return call("SetDropoutDescriptor", dropout=probability, states=None)


def packed(*lengths, **changes):
    return set_rnn_data(lengths, layout=1, **changes)


BOUNDARIES = [
    *of(
        "tensor.span",
        (set_tensor(2**30, 2, 1, 1), set_tensor(MOST, 1, 1, 1), "2,147,483,648 elements", REFUSED),
        (set_tensor(300000, 9000, 1, 1), set_tensor(238609, 9000, 1, 1), "batch that fits is 238,609.", REFUSED),
        (tensor4d(4, 2**15, 2**7, 2**7, format=NHWC), tensor4d(3, 2**15, 2**7, 2**7), "fits is 3.", REFUSED),
        (strided4d(MOST), strided4d(MOST - 1), "Make the tensor contiguous", REFUSED),
        (set_tensor(1, 2**16, 2**15, 1), set_tensor(1, 2**16, 2**15 - 1, 1), "one sample alone", REFUSED),
        (set_tensor(*[2**16] * 4), set_tensor(*[2**7] * 4), "more than 9,223,372,036,854,775,806 elements"),
        (
            set_strided([2, 2**16, 2**16], [0, 2**16, 1]),
            set_strided([2, 4, 4], [16, 4, 1]),
            "8,589,934,592 elements",
        ),
        (
            tensor4d(2**29, 16, 1, 1, INT8X4, VECTORS),
            tensor4d(2**29 - 1, 16, 1, 1, INT8X4, VECTORS),
            "2,147,483,648 vector elements",
            REFUSED,
        ),
    ),
    *of("tensor.wrapped", (set_tensor(2, 2**16, 2**15, 1), set_tensor(MOST, 1, 1, 1), "4,294,967,296", WARNED)),
    *of("tensor.near-limit", (set_tensor(16, 2**13, 2**13, 1), set_tensor(2**30 - 1, 1, 1), "fits is 31", WARNED)),
    *of("tensor.stride", (set_strided([2, 3, 4], [0, 4, 1]), set_strided([1, 3, 4], [0, 4, 1]), "[0, 4, 1]")),
    *of(
        "tensor.empty",
        (tensor4d(0), tensor4d(1), "the batch is empty"),
        (set_strided([2, 0, 4], [0, 4, 1]), set_strided([2, 1, 4], [4, 4, 1]), "there are no channels"),
        (set_tensor(2, 3, -1), set_tensor(2, 3, 1), "dimension 2 of the tensor [2, 3, -1] is negative"),
    ),
    *of(
        "tensor.vectors",
        (tensor4d(1, 4, format=VECTORS), tensor4d(1, 4, type=INT8X4, format=VECTORS), "not FLOAT"),
        (tensor4d(1, 16, 2, 2, INT8X32, VECTORS), tensor4d(1, 32, 2, 2, INT8X32, VECTORS), "not a multiple of 32"),
        (set_tensor(1, 3, 2, format=VECTORS), set_tensor(1, 4, 2, format=VECTORS), "3 is not a multiple of 4"),
        (set_filter(4, 4, 1, format=VECTORS), set_filter(4, 4, 1, type=INT8X4, format=VECTORS), "not FLOAT"),
    ),
    *of("filter.empty", (set_filter(4, 0, 3, 3), set_filter(2**30, 2**30, 3, 3), "input channel count")),
    *of(
        "descriptor.rank",
        (set_tensor(2, 3), set_tensor(2, 3, 1), "cuDNN 8 needs at least 3", ONLY_8),
        (set_tensor(2), set_tensor(2, 1), "cuDNN 9 needs at least 2", ONLY_9),
        (set_tensor(*[1] * 9), set_tensor(*[1] * 8), "9 dimensions; cuDNN accepts at most 8", REFUSED),
        (set_filter(2, 3), set_filter(2, 3, 1), "at least 3"),
        (set_convolution(7), set_convolution(6), "at most 6", REFUSED),
        (set_pooling(0), set_pooling(1), "at least 1"),
        (set_pooling(7), set_pooling(6), "at most 6", REFUSED),
        (transform(9), transform(8), "at most 8", REFUSED),
        (set_seq_data(nbDims=3), set_seq_data(), "exactly 4", REFUSED),
    ),
    *of(
        "descriptor.type",
        (set_tensor(1, 1, 1, type=INT64), set_tensor(1, 1, 1, type=BFLOAT16), "dataType is INT64 (10)"),
        (set_filter(1, 1, 1, type=INT32), set_filter(1, 1, 1, type=INT8), "INT32 (4)"),
        (set_convolution(type=BFLOAT16), set_convolution(type=INT32), "only FLOAT, DOUBLE, HALF or INT32"),
        (call("SetCTCLossDescriptor", compType=HALF), call("SetCTCLossDescriptor", compType=DOUBLE), "HALF", REFUSED),
        (set_rnn_data(type=BFLOAT16), set_rnn_data(type=HALF), "BFLOAT16", REFUSED | ONLY_8),
        (set_rnn_data(type=INT8), set_rnn_data(type=BFLOAT16), "INT8", REFUSED | ONLY_9),
        (set_seq_data(dataType=INT8), set_seq_data(dataType=BFLOAT16), "INT8", {"status": "INTERNAL_ERROR"}),
    ),
    *of(
        "descriptor.enum",
        (set_tensor(1, 1, 1, format=3), set_tensor(1, 1, 1, format=NHWC), "format is 3"),
        (set_activation(7), set_activation(6), "mode is 7"),
        (set_pooling(mode=-1), set_pooling(mode=3), "mode is -1"),
        (transform(destFormat=3), transform(destFormat=-1), "destFormat is 3", REFUSED),
        (transform(direction=2), transform(direction=1), "direction is 2", ONLY_8),
        (set_rnn(cellMode=4), set_rnn(cellMode=GRU), "cellMode is 4"),
    ),
    *of(
        "argument.null",
        (changed(tensor4d(1), tensorDesc=None), tensor4d(1), "tensorDesc is NULL"),
        (changed(set_tensor(1, 1, 1), dimA=None), set_tensor(1, 1, 1), "dimA is NULL", {"status": "crash"}),
        (lrn(normDesc=None), lrn(), "crashes cuDNN", {"status": "crash"}),
        (set_rnn_data(seqLengthArray=None), set_rnn_data(), "seqLengthArray is NULL", ONLY_9),
        (changed(transform(), transformDesc=None), transform(), "transformDesc is NULL"),
    ),
    *of(
        "convolution.window",
        (convolution2d(dilation_w=0), convolution2d(), "the dilation (dilation_w) is 0; it must be at least 1"),
        (set_convolution(stride=0), set_convolution(stride=1), "the stride (filterStrideA[0]) is 0"),
        (convolution2d(pad_h=-1), convolution2d(pad_h=0), "the padding (pad_h) is -1"),
        (call("SetConvolutionGroupCount"), call("SetConvolutionGroupCount", groupCount=1), "groups"),
    ),
    *of(
        "pooling.window",
        (set_pooling(window=0), set_pooling(window=1, pad=-1), "window (windowDimA[0]) is 0"),
        (pooling2d(verticalStride=0), pooling2d(), "stride (verticalStride) is 0"),
    ),
    *of(
        "lrn.range",
        (lrn(lrnN=17), lrn(), "is 17; it must be at most 16"),
        (lrn(lrnBeta=0.00999999), lrn(lrnBeta=float("nan")), "is 0.00999999; it must be at least 0.01"),
        (lrn(lrnK=0.0), lrn(), "at least 1e-05"),
    ),
    *of(
        "rnn.size",
        (set_rnn(projSize=0), set_rnn(projSize=1), "projSize"),
        (set_rnn_data(batchSize=0), set_rnn_data(batchSize=1), "the batch size (batchSize) is 0"),
    ),
    *of("rnn.too-long", (set_rnn_data([65536]), set_rnn_data([65535]), "65,536 steps", REFUSED)),
    *of("rnn.near-limit", (set_rnn_data([32768]), set_rnn_data([32767]), "65,535", WARNED)),
    *of(
        "rnn.lengths",
        (set_rnn_data([5, 6], maxSeqLength=5), set_rnn_data([5, 0]), "sequence 1 has a length of 6"),
        (set_seq_data(seqLengthArray=[5, 0]), set_seq_data(seqLengthArray=[5, 1]), "length of 0"),
        (set_seq_data(seqLengthArraySize=1), set_seq_data(), "1 length for 2 sequences"),
    ),
    *of(
        "rnn.packing",
        (packed(4, 3, maxSeqLength=5), set_rnn_data([4, 3], maxSeqLength=5), "4 steps, but maxSeqLength is 5"),
        (packed(5, 3, 4), packed(5, 3, 3), "longest first", ONLY_9),
        (packed(5, 0), packed(5, 1), "length of 0", ONLY_9),
    ),
    *of("rnn.precision", (set_rnn(mathPrec=HALF), set_rnn(HALF), "FLOAT data cannot be computed in HALF", REFUSED)),
    *of(
        "rnn.variant",
        (set_rnn(projSize=17), set_rnn(projSize=16), "17 is above the hidden size 16", REFUSED),
        (set_rnn(projSize=8, cellMode=GRU), set_rnn(projSize=8), "needs an LSTM", REFUSED),
        (set_rnn(algo=1, biasMode=1), set_rnn(algo=1), "needs DOUBLE_BIAS", REFUSED),
        (set_rnn(DOUBLE, algo=1), set_rnn(DOUBLE, algo=2), "cannot compute in DOUBLE", REFUSED),
    ),
    *of("rnn.unsorted", (packed(5, 3, 4), packed(5, 3, 3), "sequence 2 has 4 steps after one of 3"), **WARNED | ONLY_8),
    *of(
        "rnn.size",
        (old_rnn(numLayers=0), old_rnn(), "numLayers"),
        (project(0), project(1), "recProjSize"),
        **OLD_RNN_API,
    ),
    *of("descriptor.type", (old_rnn(mathPrec=BFLOAT16), old_rnn(mathPrec=HALF), "BFLOAT16"), **OLD_RNN_API | REFUSED),
    *of("descriptor.enum", (old_rnn(direction=2), old_rnn(direction=1), "direction is 2"), **OLD_RNN_API),
    *of(
        "rnn.projection",
        (project(17), project(16), "17 is above the hidden size 16"),
        (project(8, cellMode=GRU), project(8), "needs an LSTM, not GRU"),
        **OLD_RNN_API | REFUSED,
    ),
    *of(
        "dropout.probability",
        (dropout(1.5), dropout(1.0), "is 1.5"),
        (dropout(-0.5), dropout(0.0), "is -0.5"),
        **WARNED,
        handle="blank",
    ),
    *of("rnn.clip", (clip(1.5), clip(1.0), "1.5 is above")),
    *of("attention.size", (set_attention(nHeads=0), set_attention(nHeads=1, oProjSize=0), "heads")),
    *of("attention.axes", (set_seq_data(axes=[3, 2, 1, 0]), set_seq_data(axes=[2, 1, 0, 3]), "[3, 2, 1, 0]")),
    *of(
        "attention.shape",
        (set_attention(qProjSize=4), set_attention(qProjSize=0), "queries have 4 elements and keys have 8"),
        (set_attention(attnMode=1, maxBeamSize=2), set_attention(attnMode=2, maxBeamSize=2), "beam", REFUSED),
    ),
]
