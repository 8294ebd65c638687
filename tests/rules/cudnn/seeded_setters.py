"""Seeded calls of the legacy setters: a legal one with up to three arguments pushed to or past a limit."""

import copy
import math
import random

from rules.cudnn import calls
from rules.cudnn.caller import PARAMETERS
from rules.cudnn.calls import NHWC, call

INTEGERS = [-(2**31), -1, 0, 0, 1, 2, 3, 17, 65535, 65536, 2**30, 2**31 - 1]
REALS = [-1.0, 0.0, 9e-6, 0.009, 0.01, 1.5, math.inf, math.nan]
LENGTHS = {"nbDims", "arrayLength", "batchSize", "seqLengthArraySize"}


def _dims(rng, rank):
    """Half of them have about 2^31 elements, or enough to wrap a stride."""
    if rng.random() < 0.5:
        return [rng.choice([1, 2, 4, 7, 32]) for _ in range(rank)]
    bits = [0] * rank
    for _ in range(rng.choice([30, 31, 31, 32, 34, 48])):
        bits[rng.choice([i for i in range(rank) if bits[i] < 30])] += 1
    dims = [2**count for count in bits]
    dims[rng.randrange(rank)] -= rng.randrange(2)
    return dims


def _legal(rng):
    dims, four, rank = _dims(rng, rng.randint(3, 8)), _dims(rng, 4), rng.randint(1, 6)
    strides, steps = [min(stride, 2**31 - 1) for stride in calls.packed_strides(dims)], rng.randint(1, 9)
    nchw, layout = dict(zip("nchw", four, strict=True)), rng.randrange(3)
    four_strides = {f"{name}Stride": 4**i for i, name in enumerate("whcn")}
    ones = dict.fromkeys
    return rng.choice(
        [
            calls.set_tensor(*dims, format=layout),
            calls.set_strided(dims, strides),
            call("SetTensor4dDescriptor", format=layout, **nchw),
            call("SetTensor4dDescriptorEx", **nchw, **four_strides),
            calls.set_filter(*dims, format=layout),
            call("SetFilter4dDescriptor", format=layout, **dict(zip("kchw", four, strict=True))),
            calls.set_convolution(rank),
            call("SetConvolution2dDescriptor", **ones(("u", "v", "dilation_h", "dilation_w"), 1)),
            call("SetConvolutionGroupCount", groupCount=1),
            calls.set_pooling(rank),
            call(
                "SetPooling2dDescriptor",
                **ones(("windowHeight", "windowWidth", "verticalStride", "horizontalStride"), 2),
            ),
            call("SetLRNDescriptor", lrnN=5, lrnBeta=0.75, lrnK=2.0),
            call("SetSpatialTransformerNdDescriptor", nbDims=4, dimA=four),
            call("SetTensorTransformDescriptor", nbDims=4, padBeforeA=[0] * 4, padAfterA=[0] * 4, foldA=[1, 1]),
            calls.set_rnn(cellMode=rng.randrange(4), algo=rng.choice([0, 0, 1, 2, 3])),
            calls.set_rnn_data([steps, rng.randint(1, steps), rng.randint(1, steps)], layout=layout),
            calls.set_seq_data(),
            calls.set_attention(),
            call("SetConvolution" + rng.choice(["MathType", "ReorderType"])),
            call("Set" + rng.choice(["Activation", "OpTensor", "ReduceTensor", "Dropout"]) + "Descriptor"),
            call("SetCTCLossDescriptor" + rng.choice(["", "Ex", "_v8"])),
        ]
    )


def _push(rng, args, name, kind):
    if kind.startswith("obj") or (isinstance(args.get(name), list) and rng.random() < 0.02):
        args[name] = None
    elif isinstance(args.get(name), list):
        args[name][rng.randrange(len(args[name]))] = rng.choice(INTEGERS)
    elif name in LENGTHS:  # the caller puts ones behind every array
        args[name] = rng.randint(-1 if kind == "i32" else 0, 10)
    elif kind.startswith("enum") and "[" not in kind:
        args[name] = rng.randint(-1, 15 if "DataType" in kind else 7)
    elif kind in ("i32", "u32", "f32", "f64"):
        args[name] = rng.choice(REALS if kind[0] == "f" else INTEGERS)


def generate(seed, count):
    rng, cases = random.Random(seed), []
    while len(cases) < count:
        case = copy.deepcopy(_legal(rng))
        descriptor, *others = PARAMETERS[case["function"]]
        for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
            _push(rng, case["args"], *(descriptor if rng.random() < 0.01 else rng.choice(others)))
        if (case["args"].get("nbDims"), case["args"].get("format")) != (2, NHWC):  # cuDNN 9 answers those at random
            cases.append(case)
    return cases
