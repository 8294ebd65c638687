"""scripts/stall, which `make test-stalled` runs the tests under."""

import sys
from pathlib import Path

import pytest

from support.paths import ROOT

STALL = (sys.executable, ROOT / "scripts/stall")
# Only new threads are held, so this starts one busy child after another until it has seen a hold.
WATCHER = """
    import subprocess, sys, time
    from pathlib import Path
    held = False
    while not held:
        child = subprocess.Popen([sys.executable, "-c", "sum(range(3_000_000))"])
        while child.poll() is None:
            held |= ") t " in Path(f"/proc/{child.pid}/stat").read_text()
            time.sleep(0.001)
        assert child.returncode == 0
    sys.exit(3)
"""


def test_a_thread_is_held_and_then_ends_as_usual(job):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > 1:
        pytest.skip("this system restricts ptrace")
    command = (*STALL, "--rate", 1000, "--longest", "0.05", sys.executable, job.script(WATCHER))
    assert job.run(*command, shim=False, status=3).stderr.startswith("stall: ")


def test_a_run_in_which_nothing_was_held_says_so(job):
    assert "no thread was held" in job.run(*STALL, "--", "sh", "-c", "kill $$", shim=False, status=143).stderr
