"""What a framework made a collective for, and the fix that follows from it. tests/fixtures has the real NCCL."""

import textwrap

import pytest

from rules.nccl.test_ranks import JOINED, Ranks, details
from support import sim

# ---- Real PyTorch ----

# It lies among installed packages, so that its frames are not the job's own. The ranks never meet.
PROCESS_GROUP = """
    import torch
    from simgpu import all_reduce, broadcast, communicator, nccl
    from torch._C._distributed_c10d import _create_work_from_future

    def finished(result):
        future = torch.futures.Future()
        future.set_result(result)
        return _create_work_from_future(future)

    class Group(torch.distributed.ProcessGroup):
        def __init__(self, store, rank, size, timeout):
            super().__init__(rank, size)
            self.comm = communicator(rank, size)

        def getBackendName(self):
            return "simulated"

        def allreduce(self, tensors, opts=None):
            all_reduce(self.comm, tensors[0].numel())
            return finished(tensors)

        def barrier(self, opts=None):
            return self.allreduce([torch.ones(1)])

        def broadcast(self, tensors, opts=None):
            broadcast(self.comm, tensors[0].numel())
            return finished(tensors)

        def allgather(self, outputs, inputs, opts=None):
            nccl.ncclAllGather(None, None, inputs[0].numel(), 7, self.comm, None)
            for output in outputs[0]:
                output.copy_(inputs[0])
            return finished(outputs)

    torch.distributed.Backend.register_backend("simulated", Group, devices=["cpu"])
"""

# One interpreter forks the ranks of every mistake, since importing PyTorch takes most of the time.
MISTAKES = """
    import os, sys, torch, simulated_group
    import torch._dynamo  # DistributedDataParallel would import it in each child
    from torch import distributed, nn

    def wrapped(width=4, has_buffer=False):
        model = nn.Linear(4, width)
        if has_buffer:
            model.register_buffer("positions", torch.ones(8))
        return nn.parallel.DistributedDataParallel(model)

    def train(model, batches):
        for _ in range(batches):
            model(torch.ones(2, 4)).sum().backward()

    def other_model(rank):
        wrapped(width=4 + rank)

    def grown_buffer(rank):
        model = wrapped(has_buffer=True)
        model.module.positions = torch.ones(8 + rank)
        train(model, 1)

    def evaluation_on_one_rank(rank):
        model = wrapped(has_buffer=True)
        if rank == 0:
            with torch.no_grad():
                model(torch.ones(2, 4))
        distributed.barrier()

    def more_batches(rank):
        train(wrapped(), 1 - rank)
        distributed.all_gather_object([None, None], "loss")

    def second_batch(rank):
        train(wrapped(), 2 - rank)
        distributed.barrier()

    def short_batch(rank):
        predictions = torch.ones(4 - rank)
        distributed.all_gather([predictions, predictions], predictions)

    for name in sys.argv[1:]:
        for rank in (0, 1):
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                print(name, child, flush=True)
                continue
            distributed.init_process_group("simulated", store=distributed.HashStore(), rank=rank, world_size=2)
            globals()[name](rank)
            os._exit(0)
"""
PURPOSES_AND_FIXES = {
    "other_model": ("(the first copy of the model to all ranks)", "Build the same model"),
    "grown_buffer": ("(the copy of the model's buffers", "broadcast_buffers=False"),
    "evaluation_on_one_rank": ("(a barrier)", "call model.module"),
    "more_batches": ("(an exchange of Python objects)", "as DistributedSampler does"),
    "second_batch": ("(a forward pass of DistributedDataParallel)", "the same number of batches"),
    "short_batch": ("in short_batch", "Pad the tensor"),
}


def test_common_mistakes_under_real_pytorch(job, torch_python):
    packages = job.folder / "site-packages"
    packages.mkdir()
    (packages / "simulated_group.py").write_text(textwrap.dedent(PROCESS_GROUP))
    job.simulate(sim.folder(nccl="2.28.9"))
    job.env["PYTHONPATH"] += f":{packages}"
    children = job.python(MISTAKES, *PURPOSES_AND_FIXES, interpreter=torch_python, env={"OMP_NUM_THREADS": 1}).stdout
    for name, (purpose, fix) in PURPOSES_AND_FIXES.items():
        pids = [line.split()[1] for line in children.splitlines() if line.split()[0] == name]
        finding = job.root_cause(*(path for path in job.traces() if path.stem.rpartition("-")[2] in pids))
        assert (name, finding["rule"]) == (name, "nccl.mismatch")
        assert purpose in details(finding)
        assert fix in finding["fix"]
        assert "barrier" not in [frame["function"] for frame in finding["stack"]], "the other rank has the line to mend"


# ---- Frames that stand for frameworks which need a GPU, or are not installed ----

FRAMES = """\
import threading
def framework(frame):
    file, function = frame.split(":")
    names = {}
    exec(compile(f"def {function}(call, *arguments): call(*arguments)", f"/site-packages/{file}", "exec"), names)
    return names[function]
"""
FSDP = "torch/distributed/fsdp/_runtime_utils.py"


@pytest.mark.parametrize(
    ("frame", "purpose", "if_alone", "if_different"),
    [
        ("torch/distributed/fsdp/_state_dict_utils.py:_full_pre_state_dict_hook", "a checkpoint", "every rank", "path"),
        ("deepspeed/runtime/engine.py:save_checkpoint", "a checkpoint", "writes the file", "path"),
        ("torchmetrics/metric.py:_sync_dist", "TorchMetrics", "sync_on_compute=False", "same metrics"),
        ("lightning/pytorch/trainer/connectors/logger_connector/result.py:compute", "sync_dist", "zero", "same names"),
        (f"{FSDP}:_pre_forward_unshard", "a sharded model", "synced_gpus", "same layers"),
        (f"{FSDP}:_post_backward_hook", "a backward pass", "number of batches", "get a gradient"),
        ("torch/nn/modules/_functions.py:forward", "SyncBatchNorm", "model.eval()", "same layers"),
    ],
)
@pytest.mark.parametrize("is_alone", [True, False])
def test_the_fix_follows_from_the_purposes(job, frame, purpose, if_alone, if_different, is_alone):
    call = f"framework({frame!r})(nccl.ncclAllReduce, None, None, 8 + rank, 7, 0, world, None)"
    finding = Ranks(job, f"{FRAMES}{JOINED}broadcast(world) if rank and {is_alone} else {call}", 2).run().root_cause()
    assert details(finding).count(f"{purpose})") == (1 if is_alone else 2)
    assert (if_alone if is_alone else if_different) in finding["fix"]


def test_a_rank_that_finished_early_gets_the_fix_for_the_collective_that_it_missed(job):
    code = f"{FRAMES}{JOINED}if rank: framework('torchmetrics/metric.py:_sync_dist')(all_reduce, world); wait_in_vain()"
    finding = Ranks(job, code, 2).run().root_cause()
    assert (finding["rule"], "sync_on_compute" in finding["fix"]) == ("nccl.rank-ended", True)


def test_a_collective_of_the_jobs_own_code_inside_a_framework_has_no_purpose(job):
    code = f"{FRAMES}{JOINED}framework('{FSDP}:_pre_forward')(lambda: all_reduce(world, 8 + rank))"
    finding = Ranks(job, code, 2).run().root_cause()
    assert "sharded" not in details(finding)
    assert "take the same path" in finding["fix"]


BACKWARD = f"""\
{FRAMES}{JOINED}context()
fill_with_ones = cuda.load().cuLaunchKernel, c_void_p(kernel("ones")), 1, 1, 1, 32, 1, 1, 0, None, None, None
backward = framework("torch/autograd/__init__.py:backward")
def step(): backward(*fill_with_ones)
def epoch(): step()
def two_losses():
    step()
    backward(*fill_with_ones)
def reduce_gradients():
    hook = threading.Thread(target=framework("{FSDP}:_post_backward_hook"), args=(all_reduce, world, 8 + rank))
    hook.start(); hook.join()
"""


@pytest.mark.parametrize(
    ("calls", "functions"),
    [
        ("epoch()", ["step", "epoch", "<module>"]),
        ("epoch(); step()", ["step"]),
        ("two_losses()", ["<module>"]),
    ],
)
def test_a_backward_pass_gets_only_the_frames_that_all_calls_of_backward_share(job, calls, functions):
    finding = Ranks(job, f"{BACKWARD}{calls}\nreduce_gradients()", 2).run().root_cause()
    assert [frame["function"] for frame in finding["stack"]] == functions
