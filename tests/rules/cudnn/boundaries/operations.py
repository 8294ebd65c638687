"""Both sides of each limit of the legacy execution calls, but for convolutions and sizes."""

from rules.cudnn.boundary import LIKELY, ON_GPU, ONLY_9, REFUSED, WARNED, of
from rules.cudnn.calls import (
    BFLOAT16,
    DOUBLE,
    FLOAT,
    GRU,
    HALF,
    INT8,
    INT32,
    NCHW,
    NHWC,
    PER_ACTIVATION,
    PERSISTENT,
    SPATIAL,
    UNSET,
    VECTORS,
    call,
    changed,
    descriptor,
    set_activation,
    set_pooling,
    set_rnn_data,
    strided,
    tensor,
)
from rules.cudnn.operations import X, batch_norm, broadcast, ctc, elementwise, pooling, rnn, sampler

CHECKED = {"handle": "blank"}
TRAINING = "BatchNormalizationForwardTraining"
DEEP_RNN = rnn(type=HALF, mathPrec=FLOAT, cellMode=GRU, numLayers=2, dirMode=1)


def spoilt(good, says, fields=None, **changes):
    return changed(good, **changes), good, says, fields or {}


def activation(mode):
    return changed(elementwise("ActivationForward"), activationDesc=descriptor(set_activation(mode)))


def padded_rnn(lengths):
    data = {name: descriptor(set_rnn_data(lengths, width)) for name, width in (("xDesc", 8), ("yDesc", 16))}
    return changed(rnn(auxFlags=0), **data)


def pooling_backward(mode, **changes):
    return changed(pooling("PoolingBackward", mode=mode), **changes)


def fused(**changes):
    return batch_norm(f"{TRAINING}Ex", **{"mode": PERSISTENT, "fused": 2, "type": HALF, "format": NHWC} | changes)


def writing_with(strides):
    return changed(elementwise("ActivationForward"), yDesc=strided(X, strides))


def affine_grid(batch):
    return sampler("SpatialTfGridGeneratorForward", x=(batch, 1, 2, 2))


def layer(index):
    return changed(rnn("GetRNNWeightParams", numLayers=2, dirMode=1), pseudoLayer=index)


BOUNDARIES = [
    *of(
        "argument.null",
        spoilt(elementwise(), "handle is NULL in cudnnSoftmaxForward", handle=None),
        spoilt(elementwise(), "y is NULL", y=None),
        spoilt(broadcast(), "beta is NULL", beta=None),
        (pooling_backward(0, x=None), pooling_backward(1, x=None), "x is NULL"),
        (changed(batch_norm(TRAINING), bnScale=None), changed(batch_norm(TRAINING), resultRunningMean=None), "bnScale"),
        **CHECKED,
    ),
    *of(
        "descriptor.unset",
        spoilt(elementwise(), "yDesc was created but never set", yDesc=UNSET),
        spoilt(
            elementwise(), "blank, because cudnnSetTensorNdDescriptorEx had failed", REFUSED, xDesc=tensor(0, 4, 8, 8)
        ),
        **CHECKED,
    ),
    *of(
        "operands.rank",
        spoilt(elementwise(), "xDesc [2, 4, 8, 8] has 4 dimensions and yDesc [2, 4, 64] has 3", yDesc=tensor(2, 4, 64)),
        spoilt(broadcast("OpTensor"), "bDesc [4, 1, 1] has 3", bDesc=tensor(4, 1, 1)),
        **CHECKED,
    ),
    *of(
        "operands.shape",
        spoilt(elementwise(), "differ in dimension 0 (2 against 3)", yDesc=tensor(3, 4, 8, 8)),
        spoilt(batch_norm("BatchNormalizationBackward"), "dyDesc [2, 4, 8, 7]", dyDesc=tensor(2, 4, 8, 7)),
        spoilt(elementwise("ActivationBackward"), "dimension 1", REFUSED, dxDesc=tensor(2, 5, 8, 8)),
        (changed(pooling(), yDesc=tensor(2, 5, 4, 4)), changed(pooling(), yDesc=tensor(2, 4, 5, 4)), "4 against 5"),
        (pooling_backward(0, yDesc=tensor(2, 4, 3, 3)), pooling_backward(1, yDesc=tensor(2, 4, 3, 3)), "3 against 4"),
        **CHECKED,
    ),
    *of(
        "operands.type",
        spoilt(broadcast(type=HALF), "aDesc is FLOAT but cDesc is HALF", aDesc=tensor(1, 4, 1, 1)),
        (
            changed(elementwise(), yDesc=tensor(*X, type=HALF)),
            changed(elementwise("TransformTensor"), yDesc=tensor(*X, type=HALF)),
            "yDesc is HALF",
        ),
        **CHECKED,
    ),
    *of(
        "operands.strides",
        (
            changed(elementwise("SoftmaxBackward"), dyDesc=tensor(*X, format=NHWC)),
            changed(elementwise("SoftmaxBackward"), dxDesc=tensor(*X, format=NHWC)),
            "[256, 64, 8, 1] but dyDesc has [256, 1, 32, 4]",
        ),
        **CHECKED,
    ),
    *of(
        "operands.broadcast",
        (
            broadcast(small=(1, 2, 1, 1)),
            broadcast(small=(2, 1, 8, 1)),
            "dimension 1 of aDesc [1, 2, 1, 1] must be 1, or 4",
        ),
        (broadcast("ReduceTensor", small=X), broadcast("ReduceTensor", small=(1, 4, 8, 8)), "nothing to reduce"),
        **CHECKED,
    ),
    *of(
        "operation.rank",
        (broadcast(x=(2, 4, 8)), broadcast(x=(2, 4, 8, 1)), "cudnnAddTensor takes at least 4"),
        (batch_norm(x=(2, 4, 2, 2, 2, 2)), batch_norm(x=(2, 4, 2, 2, 2)), "takes at most 5"),
        (elementwise(x=(2, 4)), elementwise(x=(2, 4, 1, 1)), "takes at least", ONLY_9),
        **CHECKED,
    ),
    *of(
        "operation.type",
        (batch_norm(type=INT32), batch_norm(type=HALF), "xDesc is INT32"),
        (broadcast("ReduceTensor", type=BFLOAT16), broadcast("ReduceTensor", type=INT8), "BFLOAT16"),
        **CHECKED | REFUSED,
    ),
    *of(
        "operation.layout",
        spoilt(elementwise(), "takes no negative stride", xDesc=strided(X, [256, 64, 8, -1])),
        (elementwise("ScaleTensor", format=VECTORS), elementwise("ScaleTensor", format=NHWC), "NCHW_VECT_C"),
        **CHECKED | REFUSED,
    ),
    *of(
        "operation.precision",
        spoilt(
            broadcast("OpTensor", type=HALF),
            "HALF data must be computed in FLOAT",
            opTensorDesc=descriptor(call("SetOpTensorDescriptor", opTensorCompType=HALF)),
        ),
        **CHECKED | REFUSED,
    ),
    *of(
        "operation.precision",
        spoilt(ctc(), "compType is DOUBLE", ctcLossDesc=ctc(type=DOUBLE)["args"]["ctcLossDesc"]),
        **ON_GPU,
    ),
    *of("operation.mode", (changed(elementwise(), algo=3), changed(elementwise(), algo=2), "algo is 3"), **CHECKED),
    *of("activation.mode", (activation(5), activation(6), "IDENTITY"), **CHECKED),
    *of(
        "batch-norm.statistics",
        spoilt(batch_norm(), "must be [1, 4, 1, 1] for xDesc [2, 4, 8, 8]", bnScaleBiasMeanVarDesc=tensor(1, 3, 1, 1)),
        spoilt(batch_norm(mode=PER_ACTIVATION), "must be [1, 4, 8, 8]", bnScaleBiasMeanVarDesc=tensor(1, 4, 1, 1)),
        spoilt(
            batch_norm(type=HALF),
            "HALF data needs its scale, bias and statistics in FLOAT",
            bnScaleBiasMeanVarDesc=tensor(1, 4, 1, 1, type=HALF),
        ),
        spoilt(batch_norm(), "must be dense", bnScaleBiasMeanVarDesc=strided([1, 4, 1, 1], [8, 2, 1, 1])),
        **CHECKED,
    ),
    *of(
        "batch-norm.epsilon",
        (changed(batch_norm(), epsilon=-1e-9), changed(batch_norm(), epsilon=0.0), "-1e-09"),
        **CHECKED,
    ),
    *of(
        "batch-norm.buffers",
        (
            changed(batch_norm(TRAINING), resultSaveMean=None),
            changed(batch_norm(TRAINING), resultSaveMean=None, resultSaveInvVariance=None),
            "resultSaveMean is NULL but resultSaveInvVariance is not",
        ),
        **CHECKED,
    ),
    *of(
        "batch-norm.fused",
        spoilt(batch_norm(f"{TRAINING}Ex"), "but activationDesc is NULL", bnOps=1),
        spoilt(batch_norm("NormalizationForwardInference"), "groupCnt is 2", REFUSED, groupCnt=2),
        **CHECKED,
    ),
    *of(
        "batch-norm.fused",
        (fused(mode=SPATIAL), fused(), "only the persistent algorithm"),
        (fused(format=NCHW), fused(), "needs packed NHWC data"),
        (fused(x=(2, 6, 4, 4)), fused(x=(2, 6, 4, 4), fused=1), "a multiple of 4 channels, not 6"),
        **ON_GPU | REFUSED,
    ),
    *of(
        "pooling.input",
        (
            pooling("GetPoolingNdForwardOutputDim", window=9, stride=1),
            pooling("GetPoolingNdForwardOutputDim", window=8, stride=1),
            "is 8 with padding, but the window spans 9",
            {"handle": "none"},
        ),
        spoilt(pooling(), "has 4 dimensions, but the window [2, 2, 2] needs 5", poolingDesc=descriptor(set_pooling(3))),
        **CHECKED,
    ),
    *of(
        "pooling.output",
        (changed(pooling(), yDesc=tensor(2, 4, 6, 4)), changed(pooling(), yDesc=tensor(2, 4, 5, 4)), "lie outside"),
        **ON_GPU | WARNED,
    ),
    *of(
        "sampler.grid",
        spoilt(sampler("SpatialTfSamplerBackward"), "[2, 4, 4, 4], but dyDesc [2, 4, 5, 4]", dyDesc=tensor(2, 4, 5, 4)),
        **CHECKED,
    ),
    *of("sampler.grid", (affine_grid(0), affine_grid(1), "the batch is empty"), **ON_GPU, status="EXECUTION_FAILED"),
    *of(
        "operation.layout",
        spoilt(elementwise("DropoutBackward"), "overlap", dydesc=strided(X, [256, 1, 8, 1])),
        **ON_GPU,
    ),
    *of(
        "descriptor.unset",
        spoilt(affine_grid(1), "stDesc was created", stDesc=UNSET),
        **CHECKED | LIKELY | REFUSED,
    ),
    *of(
        "rnn.features",
        spoilt(
            rnn(),
            "xDesc has 7 features in each step, but the network's inputSize is 8",
            xDesc=descriptor(set_rnn_data(vector=7)),
        ),
        spoilt(rnn(dirMode=1), "makes 32, half in each direction", yDesc=descriptor(set_rnn_data(vector=16))),
        spoilt(
            rnn("GetRNNTempSpaceSizes"),
            "xDesc is DOUBLE, but the network is FLOAT",
            ONLY_9,
            xDesc=descriptor(set_rnn_data(type=DOUBLE)),
        ),
        **CHECKED,
    ),
    *of(
        "rnn.sequences",
        spoilt(rnn(), "maxSeqLength is 5 in xDesc but 6 in yDesc", yDesc=descriptor(set_rnn_data([6, 6], 16))),
        spoilt(rnn(), "sequence 1 has 5 steps in xDesc but 4", yDesc=descriptor(set_rnn_data([5, 4], 16))),
        **CHECKED,
    ),
    *of(
        "rnn.state",
        spoilt(rnn(), "hDesc [2, 1, 16] must be [1, 2, 16]", hDesc=tensor(2, 1, 16)),
        spoilt(rnn(cellMode=GRU), "cDesc [1, 2, 15] must be [1, 2, 16]", cDesc=tensor(1, 2, 15)),
        spoilt(rnn(), "must be dense", hDesc=strided([1, 2, 16], [64, 32, 1])),
        **CHECKED,
    ),
    *of("rnn.padding", (padded_rnn([5, 4]), padded_rnn([5, 5]), "lengths [5, 4]"), **CHECKED),
    *of(
        "rnn.persistent",
        (rnn(algo=1, hidden=1537), rnn(hidden=1537), "the hidden size is 1,537"),
        **ON_GPU | REFUSED | LIKELY,
    ),
    *of(
        "rnn.weights",
        (changed(rnn(), weightSpaceSize=6655), changed(rnn(), weightSpaceSize=6656), "take 6,656 bytes"),
        (changed(DEEP_RNN, weightSpaceSize=14591), changed(DEEP_RNN, weightSpaceSize=14592), "take 14,592 bytes"),
        **CHECKED,
    ),
    *of(
        "tensor.overlap",
        (writing_with([256, 64, 4, 1]), writing_with([512, 128, 16, 2]), "512 elements share 484 places"),
        **ON_GPU | WARNED,
    ),
    *of("rnn.layer", (layer(4), layer(3), "pseudoLayer is 4, but the network has only 0 to 3"), **CHECKED),
    *of(
        "workspace",
        spoilt(rnn("RNNBackwardData_v8"), "reserveSpaceSize is 0", reserveSpaceSize=0),
        spoilt(broadcast("ReduceTensor"), "workspaceSizeInBytes is 16", workspaceSizeInBytes=16),
        **ON_GPU | LIKELY,
    ),
]
