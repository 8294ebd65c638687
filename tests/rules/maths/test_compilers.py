"""The real NVRTC and nvJitLink, which need no GPU."""

import pytest

from support import real, sim
from support.findings import assert_finding

COMPILE = """
    import ctypes, sys
    from simgpu import *
    nvrtc = Library(sys.argv[1])
    program = new(nvrtc.nvrtcCreateProgram, sys.argv[2], "kernel.cu", 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, 1, byref(ctypes.c_char_p(sys.argv[3].encode())))
    if sys.argv[4] == "True":
        nvrtc.nvrtcGetProgramLog(program, ctypes.create_string_buffer(1 << 16))
    exit(status != 0)
"""
LINK = """
    import ctypes, sys
    from simgpu import *
    linker = Library(sys.argv[1])
    handle = new(linker.nvJitLinkCreate, 1, byref(ctypes.c_char_p(b"-arch=sm_90")))
    ptx = ".version 99.9\\n.target sm_90\\n.address_size 64\\n"
    linker.nvJitLinkAddData(handle, 2, ptx, len(ptx) + 1, "new.ptx") or linker.nvJitLinkComplete(handle)
    linker.nvJitLinkGetErrorLog(handle, ctypes.create_string_buffer(1 << 16))
    exit(1)
"""


def compile_kernel(job, body, option="-arch=sm_90", reads_log=True):
    arguments = real.compiler("libnvrtc.so.13"), f"__global__ void k(int *p) {{ {body} }}", option, reads_log
    job.python(COMPILE, *arguments, env={"PYTHONPATH": sim.python_folder()}, status=None)
    return job.explain()["findings"]


@pytest.mark.fires("compiler.log")
def test_the_first_error_of_the_log_leads(job):
    [finding] = compile_kernel(job, "int unused; p[row] = 1;")
    assert_finding(finding, "compiler.log", "proven", "kernel.cu(1)", '"row" is undefined')
    assert finding["at"]["line"] == 6


def test_an_architecture_that_the_compiler_does_not_know(job):
    assert "newer CUDA" in compile_kernel(job, "", "-arch=compute_990")[0]["fix"]


def test_a_log_that_the_job_never_read_is_not_made_up(job):
    assert_finding(compile_kernel(job, "p[row] = 1;", reads_log=False)[0], "compiler.log", "likely", "no log")


@pytest.mark.spares("compiler.log")
def test_a_log_of_warnings_is_no_finding(job):
    assert compile_kernel(job, "int unused;") == []


def test_a_link_of_newer_code(job):
    job.python(LINK, real.compiler("libnvJitLink.so.13"), env={"PYTHONPATH": sim.python_folder()}, status=1)
    assert_finding(job.root_cause(), "compiler.log", "proven", "nvJitLink", "99.9")
