"""Failures from public reports whose cause lies in cuDNN's arguments, as `gpushim explain` tells them."""

import json

import pytest

from rules.cudnn import verdicts
from rules.cudnn.calls import call, changed, descriptor, packed_strides, set_convolution, set_strided, tensor
from rules.cudnn.operations import batch_norm, broadcast, convolution, pooling
from support import real
from support.paths import TESTS

RUN_CASES = """
    import json, sys
    from rules.cudnn.caller import Caller
    caller = Caller(*sys.argv[1:])
    print([caller.call(case) for case in json.load(sys.stdin)])
    sys.exit(1)
"""


def fail_with(job, library, handle, *cases):
    """Makes the calls in a job that then gives up, and returns their statuses."""
    variables = {"PYTHONPATH": TESTS}
    return json.loads(job.python(RUN_CASES, library, handle, stdin=json.dumps(cases), env=variables, status=1).stdout)


def packed(*dims):
    return set_strided(list(dims), packed_strides(dims))


@pytest.mark.parametrize("major", [8, 9])
def test_tensorflow_14657_an_empty_batch(job, major):
    assert fail_with(job, real.cudnn(major), "none", packed(0, 1024, 28, 28)) == [
        verdicts.status_in(major, "BAD_PARAM")
    ]
    cause = job.root_cause()
    assert (cause["rule"], cause["grade"]) == ("cudnn.tensor.empty", "proven")
    assert cause["summary"].startswith("the batch is empty: dimension 0 of [0, 1024, 28, 28]")
    assert "stride" not in cause["summary"] + cause["fix"]


@pytest.mark.parametrize("major", [8, 9])
def test_onnxruntime_15715_a_batch_of_32_reaches_2_to_the_31(job, major):
    statuses = fail_with(job, real.cudnn(major), "none", packed(31, 256, 512, 512), packed(32, 256, 512, 512))
    assert statuses == [0, verdicts.status_in(major, "NOT_SUPPORTED")]
    cause = job.root_cause()
    assert (cause["rule"], cause["grade"]) == ("cudnn.tensor.span", "proven")
    assert "2,147,483,648 elements" in cause["summary"]
    assert "The largest batch that fits is 31." in cause["fix"]


@pytest.mark.parametrize("major", [8, 9])
def test_cuda_jl_122_a_dilation_of_0(job, major):
    assert fail_with(job, real.cudnn(major), "none", set_convolution(dilation=0)) != [0]
    cause = job.root_cause()
    assert (cause["rule"], cause["grade"]) == ("cudnn.convolution.window", "proven")
    assert cause["summary"] == "the dilation (dilationA[0]) is 0; it must be at least 1"


def test_onnxruntime_29819_pooling_a_batch_of_65536(job):
    def average(batch):
        window = call("SetPoolingNdDescriptor", mode=2, nbDims=2, windowDimA=[1, 2], paddingA=[0, 0], strideA=[1, 2])
        tensors = {"xDesc": tensor(batch, 1, 1, 512), "yDesc": tensor(batch, 1, 1, 256)}
        return changed(pooling(), poolingDesc=descriptor(window), **tensors)

    library = verdicts.simulate(job, version="9.10.2", cc=12.0, max_batch=65535)
    assert fail_with(job, library, "device", average(65535), average(65536)) == [0, 3000]
    cause = job.root_cause()
    assert cause["rule"] == "cudnn.operation.too-large"
    assert "the batch is 65,536" in cause["summary"]
    assert "65,535" in cause["summary"]


def test_onnxruntime_12321_the_add_is_blamed_and_not_the_fused_call_before_it(job):
    fused = convolution("ConvolutionBiasActivationForward") | {"inject": 9}
    add = changed(broadcast(x=(1, 1024, 16, 1)), aDesc=tensor(1, 1024, 16)) | {"inject": 3}
    assert fail_with(job, verdicts.simulate(job, 8), "device", fused, convolution(), add) == [9, 0, 3]
    report = job.explain()
    (cause,) = report["findings"]
    assert (cause["rule"], cause["grade"], cause["call"]["function"]) == (
        "cudnn.operands.rank",
        "proven",
        "cudnnAddTensor",
    )
    assert "aDesc [1, 1024, 16] has 3 dimensions and cDesc [1, 1024, 16, 1] has 4" in cause["summary"]
    assert fused["function"] in [finding["call"]["function"] for finding in report["routine"]]


TWO_THREADS = """
    import sys, threading
    from simgpu import *

    def shape(tensor, batch):
        ok(cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, batch, 4, 1, 1))

    def on_another_thread(*steps):
        other = threading.Thread(target=lambda: [shape(*step) for step in steps])
        other.start()
        other.join()
        return other.native_id

    cudnn = Library(sys.argv[1])
    handle = ctypes.create_string_buffer(1 << 20)  # cuDNN compares the shapes before it looks at a GPU
    x, y = new(cudnn.cudnnCreateTensorDescriptor), new(cudnn.cudnnCreateTensorDescriptor)
    {set_up}
    print(threading.get_native_id(), writer, cudnn.cudnnSoftmaxForward(handle, 1, 1, ONE, x, 256, ZERO, y, 512))
    sys.exit(1)
"""


def run_threads(job, set_up):
    variables = {"PYTHONPATH": verdicts.sim.SOURCES, "CUDA_VISIBLE_DEVICES": ""}
    user, writer, status = job.python(
        TWO_THREADS.format(set_up=set_up), real.cudnn(9), env=variables, status=1
    ).stdout.split()
    assert status == "2000"
    return user, writer


@pytest.mark.fires("cudnn.descriptor.shared")
def test_onnxruntime_3828_two_threads_set_one_descriptor(job):
    user, writer = run_threads(job, "shape(x, 2); shape(y, 2); writer = on_another_thread((x, 8))")
    cause = job.root_cause()
    assert (cause["rule"], cause["grade"]) == ("cudnn.descriptor.shared", "likely")
    assert f"thread {user} used xDesc, but thread {writer} had last set it, to [8, 4, 1, 1]" in cause["summary"]
    assert [(step["function"], step["tid"]) for step in cause["causes"]] == [
        ("cudnnSetTensor4dDescriptor", int(writer))
    ]


@pytest.mark.spares("cudnn.descriptor.shared")
@pytest.mark.parametrize(
    ("set_up", "names_the_thread"),
    [
        ("writer = on_another_thread((x, 8), (y, 2))", True),
        ("writer = on_another_thread((x, 2)); shape(x, 8); shape(y, 2)", False),
    ],
)
def test_descriptors_that_were_handed_over_or_set_again_are_judged_by_their_shapes(job, set_up, names_the_thread):
    _, writer = run_threads(job, set_up)
    (cause,) = job.explain()["findings"]
    assert (cause["rule"], cause["grade"]) == ("cudnn.operands.shape", "proven")
    assert (f"just set by thread {writer}" in cause["summary"]) == names_the_thread


@pytest.mark.fires("cudnn.version.gpu")
def test_cuda_jl_2890_cudnn_9_11_dropped_the_gpu(job):
    library = verdicts.simulate(job, version="9.12.0", cc=6.1, name="GeForce GTX 1080")
    assert fail_with(job, library, "device", batch_norm() | {"inject": 5003}) == [5003]
    cause = job.root_cause()
    assert (cause["rule"], cause["grade"]) == ("cudnn.version.gpu", "likely")
    assert "cuDNN 9.12.0 does not support GeForce GTX 1080 (compute capability 6.1): since 9.11" in cause["summary"]
    assert "older than 9.11" in cause["fix"]
