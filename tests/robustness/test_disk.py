"""A trace takes the room that it uses, and leaves the volume to the job."""

import pytest

from shim.common import steps
from shim.test_trace_file import on_own_file_system
from support import real, sim
from support.job import PYTHON

MIB = 1 << 20
WORKERS = """
    import os, sys
    from simgpu import *
    cudnn.load()
    for worker in range(int(sys.argv[1])):
        if not os.fork():
            tensor = tensor4d(1, 1, 1, 1)
            for n in range(int(sys.argv[2])):
                cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, hash(str(n)) % 99999, hash(str(-n)) % 99999, n, 1)
            os._exit(0)
        assert os.wait()[1] == 0
    with open("checkpoint", "wb") as checkpoint:
        checkpoint.write(bytes(int(sys.argv[3]) << 20))
"""


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "os.kill(os.getpid(), 9)", "exit(cuda.cuInit(1))"])
def test_a_short_process_leaves_at_most_1_mib(job, ending):
    job.simulate().env["LD_LIBRARY_PATH"] = f"{sim.folder(cudnn=None)}:{real.cudnn(9).parent}"
    job.python(
        f"import os; from simgpu import *; context(); launch(kernel('k')); tensor4d(1, 1, 1, 1); {ending}", status=None
    )
    [trace] = job.traces()
    assert trace.stat().st_blocks * 512 <= MIB
    assert job.calls("cudnnSetTensor4dDescriptor")


@pytest.mark.parametrize(
    ("volume", "workers", "calls", "checkpoint_mib"),
    [("300m", 40, 3, 250), ("32m", 60, 20_000, 3)],
    ids=["idle", "busy"],
)
def test_workers_leave_room_for_the_checkpoint_and_spill_nowhere(sim_job, volume, workers, calls, checkpoint_mib):
    (spill := sim_job.folder / "tmp").mkdir()
    command = PYTHON, sim_job.script(WORKERS), workers, calls, checkpoint_mib
    sim_job.run(*on_own_file_system(sim_job, f"size={volume}"), *command, env={"GPUSHIM_DIR": ".", "TMPDIR": spill})
    assert list(spill.iterdir()) == []


def test_a_trace_that_stopped_growing_says_so_and_has_the_last_calls(job):
    script = f"head -c 2M /dev/zero > filler; {steps()} flood=900000 mark=2 && cp *.gpushim .."
    job.run(*on_own_file_system(job, "size=4m"), "sh", "-c", script, env={"GPUSHIM_DIR": "."})
    assert job.dump(job.folder, "--last", 1)[0]["args"]["n"] == 2
    assert job.losses(job.folder)
