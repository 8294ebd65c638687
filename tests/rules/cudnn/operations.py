"""Describes cuDNN's legacy execution calls and their queries. Each builder's default call is legal."""

from rules.cudnn.caller import PARAMETERS
from rules.cudnn.calls import (
    DOUBLE,
    FLOAT,
    PER_ACTIVATION,
    SPATIAL,
    call,
    descriptor,
    packed_strides,
    set_activation,
    set_convolution,
    set_filter,
    set_pooling,
    set_rnn,
    set_rnn_data,
    strided,
    tensor,
)

X = (2, 4, 8, 8)
INPUTS, OUTPUTS = "xDesc dxDesc inputTensorDesc", "yDesc dyDesc"


def _fill(function, roles, **args):
    """The call, with each descriptor of `roles`, a list of (names, descriptor), under those names that it takes."""
    offered = {name: value for names, value in roles for name in names.split()} | args
    return call(function, **{name: offered[name] for name, _ in PARAMETERS[f"cudnn{function}"] if name in offered})


def _wide(options):
    """The type in which data is computed."""
    return DOUBLE if options.get("type") == DOUBLE else FLOAT


def _per_channel(x):
    return (1, x[1], *[1] * (len(x) - 2))


def convolution(function="ConvolutionForward", x=X, k=8, size=3, groups=1, pad=0, stride=1, dilation=1, **options):
    reach, rank = (size - 1) * dilation + 1, len(x) - 2
    y = (x[0], k, *((side + 2 * pad - reach) // stride + 1 for side in x[2:]))
    window = set_convolution(rank, pad, stride, dilation, _wide(options))
    weights = descriptor(set_filter(k, x[1] // groups, *[size] * rank, **options))
    roles = [
        (f"{INPUTS} srcDesc", tensor(*x, **options)),
        ("wDesc dwDesc filterDesc", weights),
        (f"{OUTPUTS} zDesc diffDesc destDesc", tensor(*y, **options)),
        ("gradDesc", weights if "Filter" in function else tensor(*x, **options)),
        ("biasDesc dbDesc", tensor(*_per_channel(y), **options)),
        ("convDesc", descriptor(window, call("SetConvolutionGroupCount", groupCount=groups))),
        ("activationDesc", descriptor(set_activation())),
    ]
    algo = 0 if "Backward" in function else 1
    return _fill(function, roles, algo=algo, nbDims=len(x), requestedAlgoCount=1)


def pooling(function="PoolingForward", x=X, window=2, pad=0, stride=2, mode=0, **options):
    y = (*x[:2], *((side + 2 * pad - window) // stride + 1 for side in x[2:]))
    roles = [
        (INPUTS, tensor(*x, **options)),
        (OUTPUTS, tensor(*y, **options)),
        ("poolingDesc", descriptor(set_pooling(len(x) - 2, window, pad, stride, mode))),
    ]
    return _fill(function, roles, nbDims=len(x))


def batch_norm(function="BatchNormalizationForwardInference", x=X, mode=SPATIAL, fused=0, **options):
    """Also cudnnNormalization*. `fused` is 1 for an activation, and 2 for an addition too."""
    scale = (1, *x[1:]) if mode == PER_ACTIVATION else _per_channel(x)
    statistics = "bnScaleBiasMeanVarDesc dBnScaleBiasDesc normScaleBiasDesc dNormScaleBiasDesc normMeanVarDesc"
    roles = [
        (f"{INPUTS} {OUTPUTS}" + " zDesc dzDesc" * (fused == 2), tensor(*x, **options)),
        (statistics, tensor(*scale, type=_wide(options))),
        ("activationDesc" * (fused > 0), descriptor(set_activation())),
    ]
    return _fill(function, roles, mode=mode, epsilon=1e-5, bnOps=fused, normOps=fused, groupCnt=1)


def elementwise(function="SoftmaxForward", x=X, mode=1, **options):
    """Any call whose tensors all have one shape: softmax, activation, LRN, dropout, transform, scale and set."""
    roles = [
        (f"{INPUTS} {OUTPUTS} xdesc ydesc dxdesc dydesc", tensor(*x, **options)),
        ("activationDesc", descriptor(set_activation())),
        ("normDesc", descriptor(call("SetLRNDescriptor", lrnN=5, lrnAlpha=1e-4, lrnBeta=0.75, lrnK=2.0))),
        ("dropoutDesc", descriptor(call("SetDropoutDescriptor", dropout=0.5))),
    ]
    return _fill(function, roles, algo=1, mode=mode)


def broadcast(function="AddTensor", x=X, small=None, operation=0, **options):
    """cudnnAddTensor, cudnnOpTensor or a reduction, between the shapes `x` and `small`."""
    whole, part = tensor(*x, **options), tensor(*small or _per_channel(x), **options)
    combine = call("SetOpTensorDescriptor", opTensorOp=operation, opTensorCompType=_wide(options))
    reduce = call("SetReduceTensorDescriptor", reduceTensorOp=operation, reduceTensorCompType=_wide(options))
    tensors = {"AddTensor": ("cDesc", "aDesc"), "OpTensor": ("aDesc cDesc", "bDesc")}.get(function, ("aDesc", "cDesc"))
    operations = [("opTensorDesc", descriptor(combine)), ("reduceTensorDesc", descriptor(reduce))]
    return _fill(function, [*zip(tensors, (whole, part), strict=True), *operations])


def sampler(function="SpatialTfSamplerForward", x=X, size=(4, 4), **options):
    y = [*x[:2], *size]
    grid = call("SetSpatialTransformerNdDescriptor", dataType=options.get("type", FLOAT), nbDims=len(y), dimA=y)
    roles = [(INPUTS, tensor(*x, **options)), (OUTPUTS, tensor(*y, **options)), ("stDesc", descriptor(grid))]
    return _fill(function, roles)


def rnn(function="RNNForward", steps=5, batch=2, type=FLOAT, layout=0, **changes):
    network = set_rnn(type, **changes)
    sizes, directions = network["args"], network["args"]["dirMode"] + 1

    def state(width):
        dims = [sizes["numLayers"] * directions, batch, width]
        return strided(dims, packed_strides(dims), type=type)

    roles = [
        ("rnnDesc", descriptor(network)),
        ("xDesc", descriptor(set_rnn_data([steps] * batch, sizes["inputSize"], type, layout))),
        ("yDesc", descriptor(set_rnn_data([steps] * batch, sizes["projSize"] * directions, type, layout))),
        ("hDesc", state(sizes["projSize"])),
        ("cDesc", state(sizes["hiddenSize"])),
    ]
    return _fill(function, roles, fwdMode=1, devSeqLengths={"on_device": [steps] * batch})


def ctc(function="CTCLoss", x=(6, 2, 5), label=2, type=FLOAT, algo=0):
    """`x` is (time, batch, alphabet), and every label has `label` symbols."""
    setter = call("SetCTCLossDescriptor_v8", compType=type, normMode=1, gradMode=0, maxLabelLength=label)
    symbols = [1 + i % 2 for i in range(label)] * x[1]
    lists = {"labels hostLabels": symbols, "labelLengths hostLabelLengths": [label] * x[1]}
    lists["inputLengths hostInputLengths"] = [x[0]] * x[1]
    if function.endswith("_v8"):
        lists = {names: {"on_device": values} for names, values in lists.items()}
    roles = [("probsDesc gradientsDesc", strided(x, packed_strides(x), type=type)), ("ctcLossDesc", descriptor(setter))]
    return _fill(function, [*roles, *lists.items()], algo=algo)
