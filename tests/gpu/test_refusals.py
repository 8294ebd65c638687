"""Real frameworks still raise what signatures.txt expects. A sample runs, or all with GPUSHIM_TEST_REFUSALS=all."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from gpu import runs
from gpu.verdicts import assert_refusal, refusal_rows
from support.job import Job
from support.paths import TESTS

SAMPLE = [
    "torch_linalg_not_finite",
    "torch_attention_batch",
    "triton_power_of_two",
    "jax_donated",
    "cupy_dtype",
    "driver_ipc_pool_memory",
]
WRAPPED = [
    "torch_label_type+spawn",
    "torch_label_type+pool",
    "torch_label_type+loader",
    "triton_power_of_two+inductor",
]
RACES = ["torch_linalg_threads"]  # these need not fail every time


def test_each_refusal_gets_its_row(tmp_path):
    def run(name):
        (tmp_path / name).mkdir()
        job = Job(tmp_path / name)
        job.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        job.run(sys.executable, TESTS / "gpu/refusals.py", *name.split("+"), status=1, timeout=300)
        runs.keep_as_fixture(job, "refusals", name)
        assert_refusal(name, job.explain())

    everything = [name for name in [*refusal_rows(), *WRAPPED] if name not in RACES]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(run, everything if os.environ.get("GPUSHIM_TEST_REFUSALS") == "all" else SAMPLE))
