"""Under `gpushim run` a job gets the signals that it would get without, each once."""

import os
import signal
from pathlib import Path

import pytest

from support.job import PYTHON, wait_until
from support.paths import GPUSHIM

# `run` passes signals on in turn, so a second copy of one would come before a SIGRTMIN that is sent later.
COUNTS = """
import os, signal, sys
watched = {int(sys.argv[1]), signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print(os.getpid(), flush=True)
while True:
    print(signal.sigwaitinfo(watched).si_signo, flush=True)
"""


def start(job, number=signal.SIGUSR1, **options):
    run = job.start(GPUSHIM, "run", PYTHON, "-c", COUNTS, int(number), shim=False, **options)
    return run, int(run.stdout.readline())


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "run alone"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_arrives_once(job, send, number):
    run, _ = start(job, number)
    for _ in range(20 if send is os.killpg else 2):
        send(run.pid, number)
        assert int(run.stdout.readline()) == number
        os.kill(run.pid, signal.SIGRTMIN)
        assert int(run.stdout.readline()) == signal.SIGRTMIN


def test_the_job_dies_with_run(job):
    run, pid = start(job)
    run.kill()
    wait_until(lambda: state_of(pid) == "Z", "the job to die")
    run.communicate(timeout=60)  # nothing else holds its streams


def test_the_job_stops_and_goes_on_with_run(job):
    run, pid = start(job, start_new_session=False, process_group=0)  # an orphaned group would ignore the signal
    run.send_signal(signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
    assert state_of(pid) in "Tt"
    run.send_signal(signal.SIGCONT)
    run.send_signal(signal.SIGUSR1)
    assert int(run.stdout.readline()) == signal.SIGUSR1


def test_as_the_first_process_of_a_container_it_leaves_no_zombie(job):
    container = "unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"
    if job.run(*container, "true", status=None, shim=False).returncode != 0:
        pytest.skip("this user cannot make a pid namespace")
    script = "orphan=$(sh -c 'sleep 0.1 & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.05; done; exit 7"
    job.run(*container, GPUSHIM, "run", "sh", "-c", script, shim=False, status=7, timeout=60)
