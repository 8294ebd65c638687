"""The simulated machine does what docs/testing.md says, with no shim. Other tests rest on that."""

import signal
import textwrap

import pytest

from support import sim


def printed(job, code, **options):
    return job.python("from simgpu import *\n" + textwrap.dedent(code), shim=False, **options).stdout.split()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["0", "0"]),
        ({"compute_mode": 3}, ["0", "46"]),
        ({"compute_mode": 3, "holders": "4242:julia:300", "driver_version": 11030}, ["101", "101"]),
        ({"free_mib": 0}, ["2", "2"]),
    ],
)
def test_context_creation(job, settings, expected):
    code = """
        cuda.cuInit(0)
        print(*(cuda.cuCtxCreate_v2(byref(c_void_p()), 0, 0) for _ in range(2)))
    """
    assert printed(job.simulate(**settings), code) == expected


def test_a_kernel_fault_surfaces_at_the_next_wait_and_sticks(job):
    code = """
        context()
        bad = kernel("index_select")
        print(launch(bad, block=(2048, 1, 1)), launch(bad), launch(bad), cublas.cublasCreate_v2(byref(c_void_p())))
        print(launch(bad), cuda.cuCtxGetDevice(byref(c_int())))
    """
    assert printed(job.simulate(faulting_kernel="index", fault_status=710), code) == ["1", "0", "0", "1", "710", "0"]


def test_an_allocation_spoils_a_capture(sim_job):
    code = """
        context()
        stream, out = new(cuda.cuStreamCreate, 0), byref(c_void_p())
        print(cuda.cuStreamBeginCapture_v2(stream, 0), cuda.cuMemAlloc_v2(out, 8), cuda.cuStreamEndCapture(stream, out))
    """
    assert printed(sim_job, code) == ["0", "900", "901"]


def test_a_child_forked_after_init_cannot_use_the_driver(sim_job):
    code = """
        import os
        context()
        os.wait() if os.fork() else print(cuda.cuInit(0))
    """
    assert printed(sim_job, code) == ["3"]


@pytest.mark.parametrize(
    ("name", "version", "flags", "symbol"),
    [
        ("cuCtxCreate", 2000, 0, "cuCtxCreate"),
        ("cuCtxCreate", 11030, 0, "cuCtxCreate_v2"),
        ("cuCtxCreate", 12040, 0, "cuCtxCreate_v3"),
        ("cuCtxCreate", 12050, 2, "cuCtxCreate_v4"),
        ("cuLaunchKernel", 12000, 2, "cuLaunchKernel_ptsz"),
    ],
)
def test_the_version_and_flags_choose_the_entry_point(sim_job, name, version, flags, symbol):
    code = f"""
        import ctypes
        found = c_void_p()
        cuda.cuGetProcAddress_v2("{name}", byref(found), {version}, {flags}, None)
        print(found.value == ctypes.cast(cuda.load().{symbol}, c_void_p).value)
    """
    assert printed(sim_job, code) == ["True"]


def test_nvml_sees_the_holders_and_this_process(job):
    code = """
        context()
        alloc(24 << 20)
        nvml.nvmlInit_v2()
        count, memory = c_int(0), int64s(0, 0, 0)
        print(nvml.nvmlDeviceGetComputeRunningProcesses_v3(1, byref(count), None), count.value)
        print(nvml.nvmlDeviceGetMemoryInfo(1, memory), memory[1] >> 20)
    """
    assert printed(job.simulate(total_mib=1024, holders="7:a:100,8:b:200"), code) == ["7", "3", "0", "700"]


@pytest.mark.parametrize(("capability", "bf16_status"), [("5.2", "15"), ("7.5", "0")])
def test_gemm(job, capability, bf16_status):
    code = """
        handle = new(cublas.cublasCreate_v2)
        print(gemm_ex(handle), gemm_ex(handle, lda=63), gemm_ex(handle, data_type=14))
    """
    assert printed(job.simulate(sim.folder(cublas="11.11.3"), cc=capability), code) == ["0", "7", bf16_status]


def test_versions_are_chosen_when_building(job):
    code = """
        print(cudnn.cudnnGetVersion(), Library("libcudnn_graph.so.9").cudnnGetVersion(), cudnn.cudnnCreate(None))
    """
    assert printed(job.simulate(sim.folder(cudnn="8.4.1", cudnn_graph="9.23.0")), code) == ["8401", "92300", "3"]


def test_injected_faults_start_and_end(job):
    code = """
        print(*(cuda.cuInit(0) for _ in range(4)), call_count("cuInit"))
        on_call("cuInit", lambda: 999)
        print(cuda.cuInit(0), flush=True)
        inject("cuCtxSynchronize=crash")
        cuda.cuCtxSynchronize()
    """
    job.simulate(faults="cuInit=803,from=2,first=2")
    assert printed(job, code, status=-signal.SIGSEGV) == ["0", "803", "803", "0", "4", "999"]
