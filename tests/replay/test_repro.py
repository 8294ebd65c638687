"""Reproducers are built with their own compile line against NVIDIA's headers, and run."""

import shlex

import pytest

from replay.common import OVERSIZED, build_reproducer, on_real_cudnn, record
from support import real, sim

# The simulated libraries cannot name a status.
NAMERS = "".join(
    f'const char *{name}(int status) {{ return status ? "a failure" : "success"; }}\n'
    for name in ("cudnnGetErrorString", "cublasGetStatusName", "cublasLtGetStatusName")
)


def flags_for(job, libraries, *headers):
    """Wheels have no unversioned names for the linker, and keep their headers apart."""
    for library in libraries:
        link = job.folder / f"{library.name.split('.')[0]}.so"
        link.unlink(missing_ok=True)
        link.symlink_to(library)
    return shlex.join(["-L.", *(f"-isystem{real.headers(*product)}" for product in (*headers, ("cuda", 13)))])


@pytest.mark.parametrize("major", [8, 9])
@pytest.mark.parametrize(
    ("code", "printed"),
    [
        (OVERSIZED, "cudnnSetTensorNdDescriptorEx returned CUDNN_STATUS_NOT_SUPPORTED"),
        ("backend_convolution(y=(2, 8, 16, 16))", "cudnnBackendFinalize returned CUDNN_STATUS_BAD_PARAM"),
    ],
    ids=["setter", "backend"],
)
def test_a_reproducer_fails_on_real_cudnn(job, major, code, printed):
    record(on_real_cudnn(job, major), code)
    source = build_reproducer(job, flags=flags_for(job, [real.cudnn(major)], ("cudnn", major)))
    assert job.run("./repro", shim=False, status=1).stdout.startswith(printed)
    assert "gpushim" not in source
    assert len(source.splitlines()) < (30 if code == OVERSIZED else 100)


def comparable(value):
    """A call's JSON with each address reduced to its alignment, or to the fact that it is not NULL."""
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items() if key not in ("created_by", "streamId")}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return value != "0x0" if isinstance(value, str) and value.startswith("0x") else value


@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("convolution()", {"max_batch": 1}),
        ("gemm_ex(new(cublas.cublasCreate_v2), A=alloc() + 4, lda=9)", {}),
        ("device_factors()", {}),
        ("pointer_arrays()", {}),
        ("groups()", {}),
        ("matmul_shapes()", {"faults": "cublasLtMatmul=7"}),
        ("no_engine()", {"engines": 0}),
        ("plan_finalized_twice()", {"engines": 2, "faults": "cudnnBackendFinalize=2000,from=9"}),
        ("missing_device()", {}),
        ("cuda.cuCtxCreate_v4(byref(c_int64()), int64s(0, 0, 0), 3, 0)", {}),
    ],
    ids=lambda value: value.split("(")[0] if isinstance(value, str) else "",
)
def test_a_reproducer_makes_the_very_call_that_was_recorded(job, code, settings):
    record(job.simulate(**settings), f"context(); {code}")
    (job.folder / "namers.c").write_text(NAMERS)
    libraries = [sim.folder() / sim.library(name).name for name in ("cuda", "cudnn", "cublas", "cublasLt")]
    build_reproducer(job, flags=f"namers.c {flags_for(job, libraries, ('cudnn', 9), ('cublas', 13))}")
    job.run("./repro", status=1, env={"GPUSHIM_DIR": job.folder / "again"})
    first, again = (job.replay("--no-search", folder)[0]["call"] for folder in (job.trace_dir, job.folder / "again"))
    for key in ("function", "status", "args", "objects", "pointers"):
        if key == "pointers":  # factors on the host lie anywhere
            first[key], again[key] = (
                {name: facts for name, facts in call[key].items() if facts["memory"] == "device"}
                for call in (first, again)
            )
        assert comparable(again[key]) == comparable(first[key])


def test_text_from_the_trace_stays_in_its_comment(job):
    record(job.simulate(name="*/ int evil; /* \x1b[2J??/"), "context(); missing_device(); vector_product()")
    source = job.gpushim("repro", "--call", 2).stdout
    assert "int evil" in source.split("*/")[0]
    assert "\x1b" not in source


def test_where_there_can_be_no_reproducer_the_reason_is_given(sim_job):
    record(sim_job, "context()")
    assert "no call failed" in sim_job.gpushim("repro", status=2).stderr
    record(sim_job, "context(); launch(kernel('k'), block=(2048, 1, 1))")
    assert "cuLaunchKernel: of the driver's calls only" in sim_job.gpushim("repro", status=2).stderr
    assert "there is 1 failing call" in sim_job.gpushim("repro", "--call", 2, status=2).stderr
