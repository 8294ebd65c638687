"""A call of NCCL's that fails, on the simulated NCCL. tests/fixtures has the same on the real one."""

import pytest

from rules.scenes import fires, scenes, spares

NCCL = {"versions": {"nccl": "2.28.9"}}
JOIN = "nccl.ncclCommInitRank(byref(c_void_p()), 1, UniqueId(), 0)"
REDUCE = "all_reduce(communicator(0, 1))"
POLL = "nccl.ncclCommGetAsyncError(communicator(0, 1), byref(c_int())); exit(1)"
TWICE = "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1b000"

test_failed_calls = scenes(
    fires("nccl.same-gpu", JOIN, "rank 0 and rank 1", faults="ncclCommInitRank=5", nccl_warning=TWICE, **NCCL),
    spares("nccl.same-gpu", JOIN, faults="ncclCommInitRank=5", nccl_warning="Invalid config", **NCCL),
    fires("nccl.peer", REDUCE, "lost its connection", grade="likely", faults="ncclAllReduce=6", **NCCL),
    fires("nccl.peer", POLL, "ncclRemoteError", grade="likely", nccl_async_error=6, **NCCL),
    spares("nccl.peer", REDUCE, faults="ncclAllReduce=2", **NCCL),
    fires(
        "nccl.message",
        JOIN,
        "shared memory",
        grade="likely",
        faults="ncclCommInitRank=2",
        nccl_warning="Error while creating shared memory segment /dev/shm/nccl-x",
        **NCCL,
    ),
    spares("nccl.message", JOIN, faults="ncclCommInitRank=2", **NCCL),
    fires(
        "memory.device",
        f"context(); on_call('ncclAllReduce', lambda: cuda.cuMemAlloc_v2(byref(c_void_p()), 1 << 30) and 1); {REDUCE}",
        "ncclAllReduce needed 1 GiB",
        free_mib=100,
        **NCCL,
    ),
)


@pytest.mark.parametrize("command", ["replay", "repro"])
def test_a_collective_is_never_run_again(job, command):
    fires("", REDUCE, faults="ncclAllReduce=3", **NCCL).values[0].play(job)
    result = job.gpushim(command, job.trace_dir, status=None, env={"SIM_FAULTS": "ncclAllReduce=abort"})
    assert "ncclAllReduce(" not in result.stdout if command == "repro" else "could not be run" in result.stdout
