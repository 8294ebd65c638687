"""Someone else has prepared the trace folder. tests/shim/test_trace_file.py covers planted files."""

import os
import signal
import stat

import pytest

from shim.common import marks, run_unchanged, steps

STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file that belongs to someone else")


@pytest.fixture
def victim(job):
    """A folder that must stay empty."""
    folder = job.folder / "victim"
    folder.mkdir(mode=0o700)
    yield folder
    assert list(folder.iterdir()) == []


def only_trace(job):
    [trace] = job.folder.rglob("*.gpushim")
    assert marks(job.dump(trace)) == [1]
    return trace


@pytest.mark.parametrize("planted", ["link", "open to all", pytest.param("a stranger's", marks=as_root), "file"])
def test_the_private_temporary_folder(job, victim, planted):
    bait = job.folder / f"gpushim-{os.geteuid()}"
    if planted == "link":
        bait.symlink_to(victim)
    elif planted == "file":
        bait.touch()
    else:
        bait.mkdir()
        bait.chmod(0o777 if planted == "open to all" else 0o700)
    if planted == "a stranger's":
        os.chown(bait, STRANGER, STRANGER)
    (job.folder / "gpushim-traces").touch()
    run_unchanged(job, steps(), "mark=1", env={"GPUSHIM_DIR": None, "TMPDIR": job.folder})
    folder = only_trace(job).parent
    assert folder != bait
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@as_root
@pytest.mark.parametrize("spelling", ["traces", "traces/", "traces/.", "traces/job-7", "traces/a/b"])
def test_a_strangers_link_in_gpushim_dir_is_not_followed(job, victim, spelling):
    job.trace_dir.symlink_to(victim)
    os.lchown(job.trace_dir, STRANGER, STRANGER)
    result = run_unchanged(job, steps(), "mark=1", env={"GPUSHIM_DIR": spelling, "TMPDIR": job.folder}, notes=1)
    assert str(only_trace(job).parent) in result.stderr


@pytest.mark.parametrize("spelling", ["traces", "traces/job-7"])
def test_ones_own_link_in_gpushim_dir_is_followed(job, spelling):
    (job.folder / "scratch").mkdir()
    job.trace_dir.symlink_to("scratch")
    run_unchanged(job, steps(), "mark=1", env={"GPUSHIM_DIR": spelling})
    assert only_trace(job).is_relative_to(job.folder / "scratch")


def test_run_does_not_follow_a_link_planted_as_the_default_folder(job, victim):
    (job.folder / "gpushim-traces").symlink_to(victim)
    job.gpushim("run", steps(), "mark=1", env={"GPUSHIM_DIR": None, "TMPDIR": job.folder})
    only_trace(job)


@pytest.mark.parametrize("ending", [[], [f"raise={signal.SIGKILL:d}"]], ids=["exit", "signal"])
def test_run_neither_waits_for_nor_changes_nor_removes_what_was_planted(job, ending):
    job.run(steps(), "mark=1")
    earlier = job.traces()[0].rename(job.folder / "earlier")
    before = earlier.read_bytes()
    (job.trace_dir / "link.gpushim").symlink_to(earlier)
    (job.trace_dir / "hard.gpushim").hardlink_to(earlier)
    (job.trace_dir / "folder.gpushim").mkdir()
    os.mkfifo(job.trace_dir / "fifo.gpushim")
    planted = set(job.traces())
    job.gpushim("run", "--keep", "failed", steps(), "mark=2", *ending, status=None, timeout=20)
    assert planted <= set(job.traces())
    assert earlier.read_bytes() == before
