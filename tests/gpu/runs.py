"""Runs the jobs of the folder `jobs`, several at a time, on a GPU that the tests share.

With GPUSHIM_TEST_FIXTURES naming a folder, each job's traces are packed into it for tests/fixtures.
"""

import contextlib
import fcntl
import lzma
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpu.jobs import JOBS
from gpu.jobs.common import RUN_JOB
from support.job import Job
from support.paths import BUILD, ROOT

CALLS_IN_A_FIXTURE = 50
PINPOINT = {"env": {"GPUSHIM_PINPOINT": 1}}


@contextlib.contextmanager
def gpu_lock(mode):
    """A process that holds a share must not ask for the whole, since it would wait for itself."""
    with open(BUILD / "gpu.lock", "w") as lock:
        fcntl.flock(lock, mode)
        yield


def needs_whole_gpu(name):
    return hasattr(JOBS[name], "needs_whole_gpu")


def keep_as_fixture(job, kind, name, calls=CALLS_IN_A_FIXTURE):
    if job.traces() and (fixtures := os.environ.get("GPUSHIM_TEST_FIXTURES")):
        pack, target = job.folder / "fixture.gpushim", Path(fixtures, kind, f"{name}.gpushim.xz").resolve()
        job.gpushim("pack", job.trace_dir, "--last", calls, "-o", pack)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(lzma.compress(pack.read_bytes()))


def run(name, folder, options):
    folder.mkdir()
    job = Job(folder)
    job.env["CUPY_CACHE_DIR"] = str(folder / "cupy")  # whether a kernel is cached changes the calls
    if not needs_whole_gpu(name):
        job.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    command = sys.executable, RUN_JOB, name
    job.result = job.run(*command, status=None, timeout=300, cwd=ROOT, **options)
    if options in ({}, PINPOINT):
        keep_as_fixture(job, "pinpoint" if options else "default", name)
    return job


def run_selected(request, options_in=lambda folder: {}):
    """For a module's fixture: runs the job that each selected test of it has as its `name` parameter.

    Returns each `Job`, with its `result`, by name. `options_in(job.folder)` gives `Job.run`'s options.
    """
    base = request.getfixturevalue("tmp_path_factory").mktemp(request.fixturename)
    names = {
        test.callspec.params["name"]
        for test in request.session.items
        if test.path == request.path and request.fixturename in test.fixturenames
    }

    def run_one(name):
        return name, run(name, base / name, options_in(base / name))

    alone = set(filter(needs_whole_gpu, names))
    with gpu_lock(fcntl.LOCK_SH), ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        done = dict(pool.map(run_one, sorted(names - alone)))
    if alone:
        with gpu_lock(fcntl.LOCK_EX):
            done.update(map(run_one, sorted(alone)))
    return done
