"""Seeded execution calls: a legal one of a random shape, usually with one mistake put into it."""

import json
import random

from rules.cudnn import calls, operations
from rules.cudnn.caller import PARAMETERS
from rules.cudnn.calls import BFLOAT16, DOUBLE, FLOAT, HALF, INT8, INT32

BOTH_WAYS = ("Forward", "Backward")
DIRECTIONS = ("Forward", "BackwardData", "BackwardFilter")
FUNCTIONS = {
    "convolution": [
        *(f"Convolution{kind}" for kind in (*DIRECTIONS, "BiasActivationForward", "BackwardBias")),
        *(f"GetConvolution{kind}{query}" for kind in DIRECTIONS for query in ("WorkspaceSize", "Algorithm_v7")),
        "GetConvolutionNdForwardOutputDim",
    ],
    "batch_norm": [
        *(f"BatchNormalization{kind}" for kind in ("ForwardTraining", "ForwardTrainingEx", "Backward", "BackwardEx")),
        *(f"Normalization{kind}" for kind in ("ForwardInference", "ForwardTraining", "Backward")),
        *(f"GetBatchNormalization{kind}ExWorkspaceSize" for kind in ("ForwardTraining", "Backward")),
        "BatchNormalizationForwardInference",
        "DeriveBNTensorDescriptor",
    ],
    "pooling": ["PoolingForward", "PoolingBackward", "GetPoolingNdForwardOutputDim"],
    "elementwise": [
        *(name + way for name in ("Softmax", "Activation", "LRNCrossChannel", "Dropout") for way in BOTH_WAYS),
        *("TransformTensor", "ScaleTensor", "SetTensor"),
    ],
    "broadcast": ["AddTensor", "OpTensor", "ReduceTensor", "GetReductionWorkspaceSize"],
    "sampler": [f"SpatialTf{part}{way}" for part in ("Sampler", "GridGenerator") for way in BOTH_WAYS],
    "rnn": ["RNNForward", "RNNBackwardData_v8", "RNNBackwardWeights_v8", "GetRNNTempSpaceSizes", "GetRNNWeightParams"],
    "ctc": ["CTCLoss", "CTCLoss_v8", "GetCTCLossWorkspaceSize", "GetCTCLossWorkspaceSize_v8"],
}
LENGTHS = ("nbDims", "arrayLength")
TYPES = ("dataType", "computeType", "compType", "opTensorCompType", "reduceTensorCompType", "mathPrec")


def legal(rng, family, function):
    rank = 4 if family == "sampler" or rng.random() < 0.8 else 5
    x = (rng.randint(2, 4), rng.choice([4, 8]), *(rng.randint(6, 9) for _ in range(rank - 2)))
    data_type = rng.choice([FLOAT, FLOAT, HALF, DOUBLE])
    options = {"x": x, "type": data_type, "format": rng.choice([0, 0, 1]) if rank == 4 and data_type != DOUBLE else 0}
    if family == "convolution":
        options |= {"pad": rng.randint(0, 1), "stride": rng.randint(1, 2), "dilation": rng.choice([1, 1, 1, 2])}
        options["groups"] = rng.choice([1, 1, 2])
    elif family == "batch_norm":
        options["mode"] = rng.choice([0, 1, 1])
    elif family == "pooling":
        options |= {"window": rng.randint(2, 3), "pad": rng.randint(0, 1), "mode": rng.randrange(4)}
    elif family == "broadcast" and rng.random() < 0.3:
        options["small"] = [rng.choice([1, side]) for side in x]
    elif family == "rnn":
        options = {"batch": x[0], "type": data_type, "layout": rng.randrange(3), "numLayers": rng.randint(1, 2)}
        options |= {"cellMode": rng.randrange(4), "dirMode": rng.randrange(2)}
    elif family == "ctc":
        options = {"x": (x[2], x[0], x[1])}
    return getattr(operations, family)(function, **options)


def _setters(case):
    return [
        step["args"] for value in case["args"].values() if isinstance(value, dict) for step in value.get("steps", [])
    ]


def _change_rank(args, step):
    args[next(name for name in LENGTHS if name in args)] += step
    for name, value in args.items():
        if isinstance(value, list):
            args[name] = [*value, *[1] * step] if step > 0 else value[:step]


def _spoil_setter(rng, case):
    args = rng.choice(_setters(case))
    names = [name for name in args if name not in ("paddingFill", "coef", "algo")]
    name = rng.choice(names + [name for name in ("dimA", "filterDimA") if name in args] * 2)
    if name in LENGTHS:
        _change_rank(args, rng.choice([-1, 1]))
    elif isinstance(args[name], list):
        i = rng.randrange(len(args[name]))
        args[name][i] = rng.choice([0, 1, *(args[name][i] + step for step in (-1, 1, 1, 12))])
    elif name in TYPES:
        args[name] = rng.choice([FLOAT, DOUBLE, HALF, INT8, INT32, BFLOAT16])
    elif name == "batchSize":
        args[name] += 1
        args["seqLengthArray"].append(args["maxSeqLength"])
    elif name == "maxSeqLength":
        args[name] += 1
        args["seqLengthArray"][0] += 1
    else:
        args[name] = rng.choice([0, 1, args[name] + 1, args[name] + 2])


def _spoil_strides(rng, case):
    """Gives one tensor, or all, a gap, an overlap, a reversed axis or two swapped ones."""
    steps = [step for value in case["args"].values() if isinstance(value, dict) for step in value.get("steps", [])]
    steps = [step for step in steps if step["function"].startswith("cudnnSetTensorNd")]
    axis, how = rng.randrange(3), rng.choice(["gap", "gap", "overlap", "reverse", "swap"])
    for step in steps if rng.random() < 0.4 else rng.sample(steps, min(1, len(steps))):
        dims = step["args"]["dimA"]
        strides = calls.packed_strides(dims)
        if how == "gap":
            strides = [stride * (2 if i <= axis * 2 else 1) for i, stride in enumerate(strides)]
        elif how == "swap":
            strides = calls.packed_strides(dims[::-1])[::-1]
        else:
            strides[axis] = 1 if how == "overlap" else -strides[axis]
        step.update(calls.set_strided(dims, strides, step["args"]["dataType"]))


def _spoil_every_tensor(rng, case):
    data_type, step = rng.choice([INT8, INT32, BFLOAT16, BFLOAT16, None, None, None]), rng.choice([-2, -1, 1, 2])
    for args in _setters(case):
        if data_type and "dataType" in args:
            args["dataType"] = data_type
        elif not data_type and args.keys() & LENGTHS:
            _change_rank(args, step)


def _spoil_argument(rng, case):
    name, kind = rng.choice([pair for pair in PARAMETERS[case["function"]] if pair[0] != "handle"])
    if kind.startswith("obj"):
        case["args"][name] = rng.choice([None, calls.UNSET])
    elif kind == "buf":
        case["args"][name] = rng.choice([None, None, {"offset": 1}, {"offset": 4}])
    elif kind.startswith(("enum", "i32", "f64", "u64")) and "," not in kind:
        case["args"][name] = rng.choice([0, 16] if kind == "u64" else [-1, 0, 1, 2, 3, 4, 5, 6, 7, 9])
    else:
        case["args"][name] = None


def _choose_algorithm(rng, case):
    for name in case["args"].keys() & {"algo", "bnOps", "normOps"}:
        case["args"][name] = rng.randrange(8 if "Convolution" in case["function"] else 3)


MISTAKES = {_spoil_setter: 48, _spoil_strides: 12, _spoil_every_tensor: 8, _spoil_argument: 18, _choose_algorithm: 7}


def generate(seed, count):
    rng, cases = random.Random(seed), []
    functions = [(family, function) for family, names in FUNCTIONS.items() for function in names]
    for _ in range(count):
        case = json.loads(json.dumps(legal(rng, *rng.choice(functions))))  # so that no two descriptors are one object
        if rng.random() < 0.93:
            case["mistake"] = (mistake := rng.choices(list(MISTAKES), MISTAKES.values())[0]).__name__
            mistake(rng, case)
        cases.append(case)
    return cases
