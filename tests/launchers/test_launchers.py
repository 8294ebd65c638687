"""Real torchrun, mpirun, multiprocessing and DataLoader, on one simulated machine."""

import socket
import sys
import tempfile
from pathlib import Path

import pytest

from launchers.common import mpirun
from support.findings import detail_texts
from support.paths import GPUSHIM, SHIM

RANK_PROGRAM = Path(__file__).with_name("rank.py")
POOL = """
    import multiprocessing, sys
    from simgpu import *
    def work(size):
        sys.exit(cuda.cuInit(0) or context() and cuda.cuMemAlloc_v2(byref(c_void_p()), size))
    if __name__ == "__main__":
        context()
        start = multiprocessing.get_context(sys.argv[1])
        workers = [start.Process(target=work, args=(size,)) for size in (1 << 20, 1 << 50, 1 << 20)]
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
        sys.exit(1)
"""
LOADER = """
    import multiprocessing, torch
    from simgpu import *
    both_have_failed = multiprocessing.get_context("fork").Barrier(2, timeout=60)
    class Samples(torch.utils.data.Dataset):
        def __len__(self):
            return 2
        def __getitem__(self, index):
            try:
                return alloc()
            finally:  # the first error to reach the loader stops the other worker
                both_have_failed.wait()
    context()
    list(torch.utils.data.DataLoader(range(4), num_workers=2))
    list(torch.utils.data.DataLoader(Samples(), num_workers=2, multiprocessing_context="fork"))
"""


def launch(job, *command, **options):
    """Runs three ranks, of which rank 1 fails."""
    meeting = tempfile.mkdtemp(dir=job.folder)
    result = job.run(*command, RANK_PROGRAM, 3, 1, env={"MEETING": meeting, "DECODER": GPUSHIM}, status=None, **options)
    assert result.returncode == 1, result.stderr
    return result


def assert_rank_1_leads(job, report):
    """`report` is the text for the newest job."""
    found = job.explain()
    [root] = found["findings"]  # the ranks that the launcher then stopped are no findings
    assert (root["rank"], root["ranks"], root["host"]) == (1, [1], socket.gethostname())
    assert root["call"]["function"] == "cublasGemmEx"
    assert "alone of 3 ranks" in report
    assert "the GPU is Simulated GPU (compute capability 6.1), 80 GiB here" in report
    assert "(compute capability 9.0), 80 GiB in 2 other ranks" in report
    [name] = {process["job"] for process in found["processes"]}
    return name


def test_torchrun(sim_job, torch_python):
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nproc-per-node=3", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--rdzv-id=same-every-time"]
    result = launch(sim_job, GPUSHIM, "run", "--", *torchrun, shim=False)
    assert assert_rank_1_leads(sim_job, result.stderr) == "torchrun same-every-time"
    launch(sim_job, *torchrun)
    newest = sim_job.gpushim("explain", status=1).stdout
    assert "alone of 3 ranks" in newest
    assert "several runs" not in newest


@pytest.mark.parametrize("how", ["around the launcher", "on each rank"])
def test_mpirun(sim_job, how):
    command = [GPUSHIM, "run", "--", *mpirun(3)]
    if how == "on each rank":
        command = [*mpirun(3), "-x", f"LD_PRELOAD={SHIM}"]
    launch(sim_job, *command, sys.executable, shim=False)
    assert assert_rank_1_leads(sim_job, sim_job.gpushim("explain", status=1).stdout).startswith("mpi ")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_worker_that_failed_is_named(sim_job, method):
    sim_job.python(POOL, method, status=1)
    report = sim_job.explain()
    finding = report["findings"][0]
    assert (finding["rule"], len(finding["pids"])) == ("memory.device", 1)
    assert len(report["processes"]) == 4
    assert len({process["job"] for process in report["processes"]}) == 1


def test_forked_workers_share_one_finding(sim_job):
    sim_job.python(POOL, "fork", status=1)
    finding = sim_job.root_cause()
    assert (finding["rule"], len(finding["pids"])) == ("process.forked", 3)
    [forked] = detail_texts(finding, "forked")
    assert (finding["at"]["line"], forked.split(" in ")[0]) == (5, "at job.py:10")


def test_loader_workers_leave_a_trace_only_if_they_use_the_gpu(sim_job, torch_python):
    sim_job.python(LOADER, interpreter=torch_python, env={"RANK": 5}, status=1)
    report = sim_job.explain()
    assert [process["rank"] for process in report["processes"]] == [5, 5, 5]
    root = report["findings"][0]
    assert (root["rule"], len(root["pids"])) == ("process.forked", 2)
    assert "__getitem__" in [frame["function"] for frame in root["stack"]]
    assert "first, then 1 worker of rank 5" in sim_job.gpushim("explain", status=1).stdout


def test_the_markdown_report_has_the_frameworks_version(sim_job, torch_python):
    code = "import torch; from simgpu import *; context(); print(torch.__version__); exit(cuda.cuInit(1))"
    version = sim_job.python(code, interpreter=torch_python, status=1).stdout.split("+")[0].strip()
    assert f"torch {version}" in sim_job.gpushim("explain", "--markdown", status=1).stdout
