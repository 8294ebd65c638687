"""One rank of a job on the simulated machine: rank.py SIZE FAILING_RANK

The failing rank has an old GPU, on which its bf16 product fails. By then the others are waiting for it.
"""

import os
import sys
import time
from pathlib import Path

from simgpu import context, cublas, cuda, gemm_ex, kernel, launch, new, on_call

size, failing = map(int, sys.argv[1:])
rank = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
meeting = Path(os.environ["MEETING"])


def wait_for_peers():
    (meeting / str(rank)).touch()
    time.sleep(100)


os.environ["SIM_CC"] = "6.1" if rank == failing else "9.0"
context()
handle = new(cublas.cublasCreate_v2)
while rank == failing and len(list(meeting.iterdir())) < size - 1:
    time.sleep(0.01)
if gemm_ex(handle, data_type=14):
    sys.exit(1)
launch(kernel("ncclDevKernel_AllReduce"))
on_call("cuCtxSynchronize", wait_for_peers)
cuda.cuCtxSynchronize()
