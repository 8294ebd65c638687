"""Both sides of the limits that single operations put on a batch or size."""

from rules.cudnn.boundary import LIKELY, ON_GPU, REFUSED, WARNED, of
from rules.cudnn.calls import PER_ACTIVATION
from rules.cudnn.operations import batch_norm, broadcast, ctc, elementwise, pooling, sampler

FAILS_TO_LAUNCH = {"status": "EXECUTION_FAILED"}
AVERAGE = 1


def above(most, make, fields=None):
    """`make(size)` passes up to `most`."""
    return make(most + 1), make(most), f"{most:,}", fields or {}


def norm(function="ForwardInference", **options):
    return lambda batch: batch_norm(f"BatchNormalization{function}", x=(batch, 4, 1, 1), **options)


def pool(side, function="PoolingForward", mode=AVERAGE):
    return lambda batch: pooling(function, x=(batch, 2, side, side), mode=mode)


BOUNDARIES = [
    *of(
        "operation.too-large",
        above(65535, norm()),
        above(262136, norm(mode=PER_ACTIVATION), {"status": "INTERNAL_ERROR"}),
        (norm(mode=PER_ACTIVATION)(900000), norm("ForwardTraining")(900000), "the batch is 900,000"),
        **REFUSED | {"handle": "blank"},
    ),
    *of(
        "operation.too-large",
        above(131070, norm("ForwardTraining", mode=PER_ACTIVATION)),
        above(65535, pool(32)),
        above(65535, pool(32, mode=0)),
        above(65535, pool(32, "PoolingBackward")),
        above(524280, pool(8), LIKELY),
        above(65535, lambda batch: elementwise("LRNCrossChannelForward", x=(batch, 3, 8, 8))),
        above(65535, lambda batch: sampler(x=(batch, 3, 8, 8), size=(32, 32))),
        above(1024, lambda channels: sampler("SpatialTfSamplerBackward", x=(2, channels, 8, 8))),
        above(65535, lambda batch: sampler("SpatialTfGridGeneratorForward", x=(batch, 1, 2, 2)), FAILS_TO_LAUNCH),
        above(65535, lambda steps: ctc("GetCTCLossWorkspaceSize", x=(steps, 2, 5))),
        above(255, lambda label: ctc("GetCTCLossWorkspaceSize_v8", x=(5000, 2, 5), label=label)),
        above(2047, lambda label: ctc("GetCTCLossWorkspaceSize_v8", x=(5000, 2, 5), label=label, algo=1)),
        above(2**31 - 1024, lambda count: broadcast(x=(count, 1, 1, 1)), FAILS_TO_LAUNCH),
        **ON_GPU | REFUSED,
    ),
    *of(
        "operation.near-limit",
        (norm()(32768), norm()(32767), "the largest batch that fits is 65,535"),
        (pool(32)(40000), pool(8)(40000), "the largest batch that fits is 65,535"),
        **ON_GPU | WARNED,
    ),
    *of(
        "ctc.long-label",
        (
            ctc("GetCTCLossWorkspaceSize", x=(600, 2, 5), label=256),
            ctc("GetCTCLossWorkspaceSize", x=(255, 2, 5)),
            "255",
        ),
        **ON_GPU | REFUSED | LIKELY,
    ),
]
