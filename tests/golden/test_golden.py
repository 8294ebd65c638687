"""Files of each format version stay readable. What they must hold comes from job.py, not from an earlier reading."""

import pytest

from support.fixtures import golden_traces

MARKS = 10_000
FAILURES = [
    *[("cublasGemmEx", 7)] * 8,
    ("cudnnSetTensorNdDescriptorEx", 3000),
    ("cudnnSoftmaxForward", 2000),
    ("cudnnBackendFinalize", 2000),
    ("cuLaunchKernel", 1),
    ("cuMemAlloc_v2", 2),
    ("cuModuleLoadData", 222),
    ("cublasCreate_v2", 1),
    ("cudnnSetTensor4dDescriptor", None),
]


@pytest.fixture(params=["v1", "v2"])
def version(request):
    return request.param


@pytest.fixture
def trace(version):
    return golden_traces()[version]


def failures(calls):
    return [(call["function"], call["status"]) for call in calls if call["status"] != 0 and call["depth"] == 0]


def require_whole(processes):
    for process in processes:
        assert (process["name"], process["host"]) == ("python3", "node1")
        assert not any(process["losses"].values())


def test_every_call_is_there(job, trace):
    calls = job.dump(trace)
    assert [call["args"]["n"] for call in calls if call["args"].get("c") == 7] == list(range(1, MARKS + 1))
    assert failures(calls) == FAILURES
    assert [call["args"]["lda"] for call in calls if call["function"] == "cublasGemmEx"] == [64, *range(1, 9)]
    assert [call["time_ns"] for call in calls] == sorted(call["time_ns"] for call in calls)
    assert 0 < calls[-1]["time_ns"] - calls[0]["time_ns"] < 60e9
    [softmax] = (call for call in calls if call["function"] == "cudnnSoftmaxForward")
    assert (softmax["objects"]["xDesc"]["w"], softmax["objects"]["yDesc"]["w"]) == (5, 6)
    assert calls[-1]["objects"]["tensorDesc"]["n"] == MARKS


def test_the_failures_have_their_context(job, trace):
    report = job.explain(trace)
    require_whole(report["processes"])
    findings = {finding["rule"]: finding for finding in report["findings"]}
    span = findings["cudnn.tensor.span"]
    assert span["call"]["args"]["dimA"] == [524288, 4096, 1, 1]
    assert ("/srv/job.py", "fail_in_cudnn") in [(frame["file"], frame["function"]) for frame in span["stack"]]
    assert [cause["status"] for cause in findings["context.dead"]["causes"]] == [710]
    assert "11.6 GiB free" in findings["memory.device"]["summary"]
    assert "gather" in job.gpushim("explain", trace, status=1).stdout


def test_the_environment_is_there(job, trace):
    text = job.gpushim("env", trace).stdout
    for fact in "cuBLAS 13.1.0", "/srv/lib/libcuda.so.1", "Simulated GPU", "CUDA_VISIBLE_DEVICES":
        assert fact in text


@pytest.mark.parametrize("name", ["v2", "v2-pack"])
def test_the_faulting_launch_has_its_line_and_assertion(job, name):
    [fault] = (finding for finding in job.explain(golden_traces()[name])["findings"] if finding["kernel"])
    assert (fault["kernel"]["name"], fault["assertion"]["condition"]) == ("gather(float*)", "row < rows")
    assert [frame["function"] for frame in fault["kernel"]["stack"]][-2:] == ["fail_in_the_driver", "<module>"]


def test_a_pack_of_two_processes(job, version):
    pack = golden_traces()[f"{version}-pack"]
    processes = job.explain(pack)["processes"]
    assert len(processes) == 2
    require_whole(processes)
    assert sorted(failures(job.dump(pack, "--failed")), key=str) == sorted(FAILURES * 2, key=str)
