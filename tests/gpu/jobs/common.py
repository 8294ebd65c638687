"""What the jobs share."""

import collections
import ctypes
import os
import subprocess
import sys
from pathlib import Path

RUN_JOB = Path(__file__).parents[1] / "run_job.py"

Fault = collections.namedtuple("Fault", "kernel assertion own source")


def cause(rule, *words):
    """Marks a failing job with the rule that must lead its report, and words of the summary."""

    def mark(job):
        job.cause = (rule, *words)
        return job

    return mark


def fault(kernel, *, assertion=None, own=False, source=None):
    """Marks a job in which `kernel` faults, launched from the job's line that ends in `# culprit`.

    `assertion` is part of the condition that fails. `own` says that the kernel is the job's own code, and `source` is
    part of the text of its faulting line, where it has line information.
    """

    def mark(job):
        job.fault = Fault(kernel, assertion, own, source)
        return cause("context.dead")(job)

    return mark


def needs_whole_gpu(job):
    """Marks a job that must not run beside another."""
    job.needs_whole_gpu = True
    return job


def training_step(model, batch):
    import torch

    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            output = model(batch)
        loss = (output[0] if isinstance(output, tuple) else output).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step


def run_other_job(name, **variables):
    command = [sys.executable, RUN_JOB, name]
    sys.exit(subprocess.run(command, env=os.environ | variables, check=False).returncode)


def raw_kernel(body="", qualifier=""):
    import cupy

    source = f'extern "C" __global__ void {qualifier} scatter_rows(float *p) {{ {body} }}'
    return cupy.RawKernel(source, "scatter_rows"), cupy.ones(8, "f")


def driver():
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    return cuda


def pointer(array):
    return ctypes.c_void_p(array.data.ptr)


def gemm(a, b, c, size, lda):
    """cublasGemmEx on square FLOAT matrices."""
    cublas, handle, one = ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p(), ctypes.byref(ctypes.c_float(1))
    cublas.cublasCreate_v2(ctypes.byref(handle))
    return cublas.cublasGemmEx(handle, 0, 0, size, size, size, one, a, 0, lda, b, 0, size, one, c, 0, size, 68, -1)
