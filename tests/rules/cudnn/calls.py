"""Describes cuDNN calls as plain data, for caller.py. With no argument changed, each builder gives a legal call.

A call is {"function", "args"}, and a descriptor is {"steps": [call]}. Arguments have their header names.
"""

FLOAT, DOUBLE, HALF, INT8, INT32, INT8X4, UINT8, UINT8X4, INT8X32, BFLOAT16, INT64 = range(11)
NCHW, NHWC, VECTORS = range(3)
PER_ACTIVATION, SPATIAL, PERSISTENT = range(3)
LSTM, GRU = 2, 3
UNSET = {"steps": []}


def call(function, **args):
    return {"function": f"cudnn{function}", "args": args}


def changed(case, **args):
    return {**case, "args": case["args"] | args}


def descriptor(*steps):
    return {"steps": list(steps)}


def set_tensor(*dims, type=FLOAT, format=NCHW):
    return call("SetTensorNdDescriptorEx", format=format, dataType=type, nbDims=len(dims), dimA=list(dims))


def set_strided(dims, strides, type=FLOAT):
    return call("SetTensorNdDescriptor", dataType=type, nbDims=len(dims), dimA=dims, strideA=strides)


def set_filter(*dims, type=FLOAT, format=NCHW):
    return call("SetFilterNdDescriptor", dataType=type, format=format, nbDims=len(dims), filterDimA=list(dims))


def set_convolution(rank=2, pad=0, stride=1, dilation=1, type=FLOAT):
    arrays = {"padA": [pad] * rank, "filterStrideA": [stride] * rank, "dilationA": [dilation] * rank}
    return call("SetConvolutionNdDescriptor", arrayLength=rank, **arrays, mode=1, computeType=type)


def set_pooling(rank=2, window=2, pad=0, stride=2, mode=0):
    arrays = {"windowDimA": [window] * rank, "paddingA": [pad] * rank, "strideA": [stride] * rank}
    return call("SetPoolingNdDescriptor", mode=mode, maxpoolingNanOpt=0, nbDims=rank, **arrays)


def set_activation(mode=1):
    return call("SetActivationDescriptor", mode=mode, reluNanOpt=0, coef=1.0)


def set_rnn(type=FLOAT, inputs=8, hidden=16, **changes):
    modes = {"algo": 0, "cellMode": LSTM, "biasMode": 2, "dirMode": 0, "inputMode": 0, "mathType": 0, "auxFlags": 1}
    sizes = {"inputSize": inputs, "hiddenSize": hidden, "projSize": hidden, "numLayers": 1}
    return changed(call("SetRNNDescriptor_v8", dataType=type, mathPrec=type, **modes, **sizes), **changes)


def set_rnn_data(lengths=(5, 5), vector=8, type=FLOAT, layout=0, **changes):
    sizes = {"maxSeqLength": max(lengths), "batchSize": len(lengths), "vectorSize": vector}
    case = call("SetRNNDataDescriptor", dataType=type, layout=layout, **sizes, seqLengthArray=list(lengths))
    return changed(case, paddingFill=None, **changes)


def set_seq_data(**changes):
    shape = {"nbDims": 4, "dimA": [5, 2, 1, 8], "axes": [0, 1, 2, 3]}
    case = call("SetSeqDataDescriptor", dataType=FLOAT, **shape, seqLengthArraySize=2, seqLengthArray=[5, 3])
    return changed(case, paddingFill=None, **changes)


def set_attention(**changes):
    args = {"attnMode": 0, "nHeads": 2, "smScaler": 1.0, "dataType": FLOAT, "computePrec": FLOAT, "mathType": 0}
    args |= dict.fromkeys(("qSize", "kSize", "vSize", "qProjSize", "kProjSize", "vProjSize", "oProjSize"), 8)
    args |= {"qoMaxSeqLength": 4, "kvMaxSeqLength": 4, "maxBatchSize": 2, "maxBeamSize": 1}
    return call("SetAttnDescriptor", **args | changes)


def tensor(*dims, **options):
    return descriptor(set_tensor(*dims, **options))


def strided(dims, strides, **options):
    return descriptor(set_strided(list(dims), list(strides), **options))


def packed_strides(dims):
    strides = [1]
    for side in reversed(dims[1:]):
        strides.insert(0, strides[0] * max(side, 1))
    return strides
