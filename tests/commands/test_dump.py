"""The order of `gpushim dump`, and what counts as its last calls. The machine is simulated."""

from support.job import PYTHON

# Each of the workers takes a turn, and then each takes another.
TURNS = """
    import os, sys
    from simgpu import *
    cudnn.load()
    count = 40
    turns, (done, says_done) = [os.pipe() for _ in range(count)], os.pipe()
    for worker in range(count):
        if not os.fork():
            for lap in range(2):
                os.read(turns[worker][0], 1)
                tensor4d(lap * count + worker, 1, 1, 1)
                os.write(says_done, b".")
            os._exit(0)
    import time
    for _, go in turns * 2:
        os.write(go, b".")
        os.read(done, 1)
        time.sleep(0.01)
    for _ in turns: os.wait()
"""


def test_many_processes_that_ran_side_by_side_are_in_order(sim_job):
    sim_job.python(TURNS)
    calls = sim_job.dump()
    assert len({call["pid"] for call in calls}) == 40
    assert [call["time_ns"] for call in calls] == sorted(call["time_ns"] for call in calls)
    assert sim_job.dump("--last", 9) == calls[-9:]


def test_the_last_calls_are_those_before_the_teardown(sim_job):
    code = """
        import atexit
        from simgpu import *
        context()
        blocks = [alloc() for _ in range(30)]
        atexit.register(lambda: [cuda.cuMemFree_v2(block) for block in blocks])
        exit(launch(kernel("fill"), block=(2000, 1, 1)))
    """
    sim_job.run(PYTHON, sim_job.script(code), status=1)
    assert "cuLaunchKernel" in sim_job.gpushim("dump", "--last", 20).stdout
    assert sim_job.dump("--last", "all") == sim_job.dump()
