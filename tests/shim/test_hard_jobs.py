"""Jobs that strain a preloaded library. Each behaves as it does without the shim, and is still recorded."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest

from shim.common import MARK, SCORES, cudnn, marks, run_unchanged
from support import build, real, sim
from support.paths import SHIM


def test_a_thousand_threads(job):
    run_unchanged(job, sim.program("many_threads.c"))
    by_thread = defaultdict(list)
    for call in job.calls(MARK):
        by_thread[call["args"]["c"]].append(call)
    assert len(by_thread) == 2000
    for calls in by_thread.values():
        assert [call["args"]["n"] for call in calls] == [1, 2, 3, 4]
        assert len({call["tid"] for call in calls}) == 1
    assert len({by_thread[c][0]["tid"] for c in range(1000)}) == 1000


def test_fork_and_exec_from_many_threads(job):
    run_unchanged(job, sim.program("forks.c"), env={"GPUSHIM_SIZE": "4M"})
    assert len(job.traces()) == 1 + 32 + 16
    calls = job.calls(MARK)
    assert (len(marks(calls, 1)), len(marks(calls, 2)), len(marks(calls, 3))) == (8 * 4 * 2000, 32, 16)
    assert all(call["args"]["n"] == call["pid"] == call["tid"] for call in calls if call["args"]["c"] > 1)


@pytest.mark.parametrize("stack", ["thread", "coroutine"])
def test_a_small_stack(sim_job, stack):
    assert run_unchanged(sim_job, sim.program("small_stack.c"), stack).stdout == "2000 2\n"
    assert [call["function"] for call in sim_job.dump() if call["status"]] == [MARK, "cuMemAlloc_v2"]


@pytest.mark.parametrize(("which", "rounds"), [("simulated", 200), (9, 3)])
def test_dlclose_and_reload(job, which, rounds):
    plugin = build.plugin("caller.c", *build.link(cudnn(which)))
    run_unchanged(job, build.program("host.c"), os.RTLD_NOW, rounds, plugin)
    assert marks(job.dump()) == [1, 2, 3] * rounds


def test_another_version_is_loaded_where_the_first_was(job):
    code = """
        import _ctypes, sys
        from simgpu import *
        for path in sys.argv[1:] * 10:
            library = Library(path).load()
            print(library.cudnnSetTensor4dDescriptor(None, 0, 0, 1, 1, 1, 1))
            _ctypes.dlclose(library._handle)
    """
    libraries = [sim.library("cudnn", version) for version in ("8.9.7", "9.19.0")]
    assert job.simulate().python(code, *libraries).stdout.split() == ["3", "2000"] * 10
    assert [call["status_name"] for call in job.calls(MARK)] == ["CUDNN_STATUS_BAD_PARAM"] * 20


def test_calls_during_exit(job):
    run_unchanged(job, sim.program("exiting.c"), status=3)
    assert marks(job.dump()) == [1, 2, 3]


@pytest.mark.parametrize("way", ["throw", "longjmp", "cancel"])
def test_leaving_a_wrapper_without_returning(sim_job, way):
    run_unchanged(sim_job, sim.program("unwinding.cpp"), way)
    assert [(call["args"]["n"], call["depth"]) for call in sim_job.calls(MARK)] == [(n, 0) for n in range(1, 101)]
    assert [call["status"] for call in sim_job.calls("cublasCreate_v2")] == [None] * 100


def test_exceptions_and_inner_calls_through_the_quick_entries(sim_job):
    run_unchanged(sim_job, sim.program("quick_unwinding.cpp"))
    calls = [call for call in sim_job.dump() if call["function"] in (MARK, "cuCtxSynchronize")]
    thrown, nested = [(MARK, 0, None)], [(MARK, 0, 0), ("cuCtxSynchronize", 1, 0)]
    assert [(call["function"], call["depth"], call["status"]) for call in calls] == thrown * 20 + nested * 20


def test_failures_under_a_lock_while_another_thread_loads_a_library(sim_job):
    plugin = build.plugin("locked_failure.c", "-DPLUGIN")
    program = sim.program("locked_failure.c", "-rdynamic")
    assert run_unchanged(sim_job, program, plugin, timeout=20).stdout == "2000\n2\n"
    assert [call["function"] for call in sim_job.dump() if call["status"]] == [MARK, "cuMemAlloc_v2"]


UNREADABLE_ARRAYS = """
import mmap, sys
from simgpu import *
cudnn = Library(sys.argv[1])
pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
edge = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
ok(Library("libc.so.6").mprotect(edge, mmap.PAGESIZE, 0))
(c_int * 4).from_address(edge - 16)[:] = 2, 3, 4, 5

tensor = new(cudnn.cudnnCreateTensorDescriptor)
print(cudnn.cudnnSetTensorNdDescriptorEx(tensor, 0, 0, 4, edge - 16))
for rank, array in (4, None), (4, 8), (4, edge), (8, edge - 16), (2**31 - 1, edge - 16), (-1, edge):
    print(cudnn.cudnnSetTensorNdDescriptorEx(None, 0, 0, rank, array))
transform = new(cudnn.cudnnCreateTensorTransformDescriptor)
print(cudnn.cudnnSetTensorTransformDescriptor(transform, 4, 0, None, None, None, 0))
print(cudnn.cudnnSetTensorTransformDescriptor(transform, 4, 0, edge - 16, edge - 16, edge - 8, 0))
"""


@pytest.mark.parametrize("major", [8, 9])
def test_arrays_that_real_cudnn_never_reads(job, major):
    script = job.script(UNREADABLE_ARRAYS)
    run_unchanged(job, sys.executable, script, real.cudnn(major), env={"PYTHONPATH": sim.SOURCES})
    assert [call["args"]["dimA"] for call in job.calls(SCORES)[:4]] == [[2, 3, 4, 5], None, None, None]


def test_scalars_and_pointer_arrays_in_device_memory(sim_job):
    code = """
        from simgpu import *
        handle, device = new(cublas.cublasCreate_v2), alloc()
        ok(cublas.cublasSetPointerMode_v2(handle, 1))
        for lda in 64, 1:
            print(gemm_ex(handle, alpha=device, beta=device, lda=lda))
            operands = (device, 0, lda, device, 0, 64, device, device, 0, 64)
            print(cublas.cublasGemmBatchedEx(handle, 0, 0, 64, 64, 64, device, *operands, 4, 68, -1))
    """
    assert sim_job.python(code).stdout.split() == ["0", "0", "7", "7"]
    assert [call["status"] for call in sim_job.dump() if "Gemm" in call["function"]] == [0, 0, 7, 7]


def test_wild_out_pointers_and_names_in_calls_that_fail(job):
    code = """
        from simgpu import *
        context()
        inject("cuMemAlloc_v2=1;cuModuleLoadData=1;cuModuleGetFunction=1;cuLaunchKernelEx=1;cuCtxCreate_v4=1")
        print(cuda.cuMemAlloc_v2(8, 8), cuda.cuModuleLoadData(8, 8), cuda.cuModuleGetFunction(8, 8, 8))
        print(cuda.cuLaunchKernelEx(8, 8, 8, 8), cuda.cuCtxCreate_v4(8, 8, 0, 0))
    """
    assert job.simulate().python(code).stdout.split() == ["1"] * 5
    assert sum(call["status"] == 1 for call in job.dump()) == 5


def neighbour(name):
    if name == "dlsym hook":
        return build.plugin("dlsym_hook.c")
    if name == "init hook":
        return build.plugin("init_hook.c")
    if name != "asan":
        return real.system_library(name)
    found = subprocess.run([*build.CC, "-print-file-name=libasan.so"], capture_output=True, text=True, check=True)
    if "/" not in found.stdout:
        pytest.skip("the compiler has no shared AddressSanitizer runtime")
    return found.stdout.strip()


@pytest.mark.parametrize("name", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "asan", "dlsym hook", "init hook"])
@pytest.mark.parametrize("order", [1, -1], ids=["shim first", "shim last"])
def test_another_preloaded_library(job, name, order):
    other = neighbour(name)
    options = {"preload": [SHIM, other][::order], "bare_preload": [other]}
    plugin = build.plugin("caller.c", *build.link(cudnn("simulated")))
    run_unchanged(job, build.program("host.c"), os.RTLD_NOW, 2, plugin, **options)
    run_unchanged(job, sim.program("exiting.c"), status=3, env={"ASAN_OPTIONS": "detect_leaks=0"}, **options)
    assert sorted(marks(job.dump())) == [1, 1, 1, 2, 2, 2, 3, 3, 3]


@pytest.mark.parametrize("flags", [(), ("-pg",)], ids=["plain", "profiled"])
def test_two_copies_of_the_shim_record_once(job, flags):
    copy = shutil.copy(SHIM, job.folder / "other.so")
    run_unchanged(job, sim.program("caller.c", *flags), preload=[copy, SHIM], timeout=20)
    assert len(job.traces()) == 1
    assert marks(job.dump()) == [1, 2, 3]


def test_a_program_built_with_asan(job):
    neighbour("asan")
    run_unchanged(job, sim.program("caller.c", "-fsanitize=address"))
    assert marks(job.dump()) == [1, 2, 3]
