"""What the shim's tests share."""

from support import build, real, sim
from support.job import Job
from support.paths import TESTS

MARK = "cudnnSetTensor4dDescriptor"
SCORES = "cudnnSetTensorNdDescriptorEx"
TOO_LARGE = "scores=524288"
# The simulated setters accept anything, so a test that needs one to fail says so.
SCORES_FAIL = {"SIM_FAULTS": f"{SCORES}=3000"}


def cudnn(which):
    """`simulated` is one file. Real cuDNN forwards to a sub-library, which would hide a route that was missed."""
    return sim.library("cudnn") if which == "simulated" else real.cudnn(which)


def steps(which="simulated"):
    """The program tests/programs/steps.c."""
    return build.program("steps.c", *build.link(cudnn(which)))


def marks(calls, c=1):
    """The n of each mark with this c."""
    return [call["args"]["n"] for call in calls if call["function"] == MARK and call["args"]["c"] == c]


def failing_line(program):
    lines = (TESTS / "programs" / program).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith("the failing line"))


def run_unchanged(job: Job, *command, notes=0, bare_preload=(), **options):
    """Runs a command without the shim and with it, and asserts that its output and status are the same.

    The shim may add up to `notes` lines of its own to stderr. Returns the result with the shim.
    """
    bare = job.run(*command, **{**options, "preload": bare_preload})
    shimmed = job.run(*command, **{**options, "status": bare.returncode})
    assert shimmed.stdout == bare.stdout
    lines = shimmed.stderr.splitlines()
    assert [line for line in lines if not line.startswith("gpushim")] == bare.stderr.splitlines()
    assert len(lines) <= len(bare.stderr.splitlines()) + notes, shimmed.stderr
    return shimmed


# Python jobs for a simulated machine.
BF16_GEMM = """
    from simgpu import *
    handle, buffer = new(cublas.cublasCreate_v2), alloc()
    a = b = c = (buffer, 14, 64, 4096)
    print(cublas.cublasGemmStridedBatchedEx(handle, 0, 0, 64, 64, 64, ONE, *a, *b, ZERO, *c, 8, 68, 99))
"""

# Creates a context on each device that its arguments name.
CONTEXTS = """\
    import sys
    from simgpu import *
    def create(device):
        return cuda.cuCtxCreate_v2(byref(c_void_p()), 0, int(device))
    ok(cuda.cuInit(0))
    print(*map(create, sys.argv[1:]))
"""
