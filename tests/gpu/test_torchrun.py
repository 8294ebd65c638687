"""Real torchrun and PyTorch: three ranks share one GPU, and one of them is given a bad label."""

import sys

from support.paths import GPUSHIM

TRAINING = """
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.Linear(64, 10).cuda()
for step in range(3):
    label = 10 if (dist.get_rank(), step) == (1, 2) else 0
    outputs = model(torch.randn(8, 64, device="cuda"))
    loss = torch.nn.functional.cross_entropy(outputs, torch.full((8,), label, device="cuda"))
    dist.all_reduce(loss.detach().cpu())
"""


def test_the_rank_with_the_bad_label_leads(job):
    (job.folder / "train.py").write_text(TRAINING)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=3", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    result = job.run(
        GPUSHIM, "run", "--", *torchrun, "train.py", env={"GLOO_SOCKET_IFNAME": "lo"}, shim=False, status=1
    )
    print(result.stderr[result.stderr.rindex("error[") :])
    root = job.root_cause()
    assert (root["rule"], root["ranks"]) == ("context.dead", [1])
    assert "alone of 3 ranks" in result.stderr
    assert "differs" not in result.stderr
