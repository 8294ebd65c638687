"""Where the trace goes, and what happens when it cannot go there."""

import os
import re
import resource
import shutil
import stat
import subprocess
import sys

import pytest

from shim.common import SCORES_FAIL, TOO_LARGE, marks, run_unchanged, steps

WORK = ("mark=1", "flood=50000", "mark=2")
LOUD = {"GPUSHIM_QUIET": None}


def start_waiting(job, *later_steps, first=(), **options):
    process = job.start(steps(), *first, "wait", *later_steps, **options)
    assert "waiting\n" in iter(process.stdout.readline, "")
    return process


def finish(process):
    process.communicate("\n", timeout=60)
    assert process.returncode == 0


def test_name_and_mode(job):
    job.trace_dir = job.folder / "not" / "there" / "yet"
    process = job.start(steps(), "mark=1", env={"GPUSHIM_DIR": job.trace_dir}, umask=0)
    finish(process)
    [trace] = job.traces()
    assert re.fullmatch(rf"steps-.+-{process.pid}\.gpushim", trace.name)
    assert stat.S_IMODE(trace.stat().st_mode) == 0o600


def test_the_default_folder_ignores_itself_in_git(job):
    subprocess.run(["git", "init", "--quiet"], cwd=job.folder, check=True)
    job.run(steps(), "mark=1", env={"GPUSHIM_DIR": None})
    assert marks(job.dump(job.folder / "gpushim-traces")) == [1]
    assert job.run("git", "status", "--porcelain", shim=False).stdout == ""


@pytest.mark.parametrize("size", ["5M", "5MB", "5MiB", "5m", "5242880"])
def test_ways_to_write_a_size(job, size):
    run_unchanged(job, steps(), "mark=1", env={"GPUSHIM_SIZE": size, **LOUD})
    assert 4 << 20 < job.traces()[0].stat().st_size <= 5 << 20


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("GPUSHIM_SIZE", size) for size in ("lots", "1M", "-16M", "16Q", "99999999999999999999999G")),
        ("GPUSHIM_RECORD", "everything"),
    ],
)
def test_a_bad_setting_gets_one_line_and_the_job_is_still_recorded(job, name, value):
    result = run_unchanged(job, steps(), "mark=1", env={name: value, **LOUD}, notes=1)
    assert name in result.stderr
    assert marks(job.dump()) == [1]


def test_a_failing_job_is_told_where_its_trace_is(job):
    failing = (steps(), TOO_LARGE, "exit=3")
    result = run_unchanged(job, *failing, env=SCORES_FAIL | LOUD, status=3, notes=1)
    assert job.traces()[0].name in result.stderr
    assert "explain" in result.stderr
    assert job.run(*failing, env=SCORES_FAIL, status=3).stderr == ""
    assert job.run(steps(), TOO_LARGE, env=SCORES_FAIL | LOUD).stderr == ""


def limit_file_size(limit):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))


@pytest.mark.parametrize("limit", [0, 4096])
def test_a_file_size_limit_that_leaves_no_room(job, limit):
    options = {"preexec_fn": limit_file_size(limit), "env": {"GPUSHIM_DIR": None, **LOUD}}
    run_unchanged(job, steps(), *WORK, **options)
    assert "no trace" in run_unchanged(job, steps(), *WORK, "exit=1", status=1, notes=1, **options).stderr


def test_a_file_size_limit_below_the_traces_size_gives_a_smaller_trace(job):
    run_unchanged(job, steps(), *WORK, preexec_fn=limit_file_size(6 << 20))
    assert marks(job.dump()) == [1, 2]
    assert "could not reserve" in job.explain()["processes"][0]["trace_problem"]


def on_own_file_system(job, options):
    """A command prefix that mounts a tmpfs on the folder `disk`, which only that command sees, and works there."""
    (job.folder / "disk").mkdir()
    script = f'mount -t tmpfs -o {options} none disk && cd disk && exec "$@"'
    prefix = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    if not shutil.which("unshare") or job.run(*prefix, "true", status=None, shim=False).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    return prefix


def test_a_full_disk(job):
    env = {"GPUSHIM_DIR": ".", "TMPDIR": job.folder / "disk", **LOUD}
    command = (*on_own_file_system(job, "size=48k"), steps(), *WORK)
    run_unchanged(job, *command, env=env)
    assert "nearly full" in run_unchanged(job, *command, "exit=1", env=env, status=1, notes=1).stderr


def test_a_copy_on_write_disk_that_fills_up_while_the_job_runs(job):
    image, disk = job.folder / "image", job.folder / "disk"
    disk.mkdir()
    with image.open("wb") as file:
        file.truncate(300 << 20)
    prefix = ("unshare", "--mount", "sh", "-c", f'mount -o loop {image} {disk} && cd {disk} && exec "$@"', "sh")
    preparations = (("sh", "-c", f"mkfs.btrfs -q {image}"), (*prefix, "true"))
    if any(job.run(*command, status=None, shim=False).returncode for command in preparations):
        pytest.skip("this user cannot mount a Btrfs image, or mkfs.btrfs is missing")
    code = """
        import contextlib, os
        from simgpu import *
        tensor = new(cudnn.cudnnCreateTensorDescriptor)
        ok(cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, 1, 1, 1, 1))
        os.sync()
        with open("filler", "wb", buffering=0) as filler:
            for size in (1 << 20, 4096):
                with contextlib.suppress(OSError):
                    while True:
                        filler.write(os.urandom(size))
                os.sync()
        ok(cudnn.cudnnSetTensor4dDescriptor(tensor, 0, 0, 2, 1, 1, 1))
        print("done")
    """
    command = (*prefix, sys.executable, job.script(code))
    assert job.simulate().run(*command, env={"GPUSHIM_DIR": "."}).stdout == "done\n"


def test_a_read_only_working_folder_sends_the_trace_to_a_private_one(job):
    temporary = job.folder / "tmp"
    temporary.mkdir()
    env = {"GPUSHIM_DIR": None, "TMPDIR": temporary}
    run_unchanged(job, *on_own_file_system(job, "ro"), steps(), "mark=1", env=env, notes=1)
    [trace] = temporary.glob("*/*.gpushim")
    assert stat.S_IMODE(trace.parent.stat().st_mode) == 0o700
    assert marks(job.dump(trace)) == [1]


def test_a_trace_folder_that_cannot_be_made_gets_one_line(job):
    (job.folder / "file").touch()
    env = {"GPUSHIM_DIR": job.folder / "file" / "traces", "TMPDIR": job.folder, **LOUD}
    assert "file/traces" in run_unchanged(job, steps(), *WORK, env=env, notes=1).stderr


def test_the_folder_is_deleted_while_the_job_runs(job):
    process = start_waiting(job, *WORK, TOO_LARGE, first=["mark=1"], env=SCORES_FAIL)
    shutil.rmtree(job.trace_dir)
    finish(process)


def test_the_job_closes_every_descriptor_and_opens_its_own_file(job):
    work = ("mark=1", "open", "close_from=3", "open", "flood=50000", TOO_LARGE, "open", "mark=2")
    run_unchanged(job, steps(), *work, env=SCORES_FAIL)
    assert (job.folder / "own-file").stat().st_size == 0
    assert marks(job.dump()) == [1, 2]


def test_output_to_closed_standard_streams_does_not_reach_the_trace(job):
    run_unchanged(job, steps(), "close_from=0", "mark=1", "mark=2", "exit=1", env=LOUD, status=1)
    assert b"mark gave" not in job.traces()[0].read_bytes()
    assert marks(job.dump()) == [1, 2]


def test_a_closed_pipe_on_stderr_does_not_change_the_exit_status(job):
    reader, writer = os.pipe()
    os.close(reader)
    job.run(steps(), TOO_LARGE, "exit=3", env=SCORES_FAIL | LOUD, stderr=writer, status=3)
    os.close(writer)


@pytest.mark.parametrize("planted", ["link", "dangling link", "hard link", "fifo"])
def test_something_planted_under_the_traces_name_is_left_alone(job, planted):
    job.run(steps(), "mark=1")
    [earlier] = job.traces()
    earlier.unlink()
    victim = job.folder / "victim"
    victim.write_text("precious")

    process = start_waiting(job, "mark=2")
    bait = earlier.with_name(re.sub(r"\d+\.gpushim$", f"{process.pid}.gpushim", earlier.name))
    {
        "link": lambda: bait.symlink_to(victim),
        "dangling link": lambda: bait.symlink_to(job.folder / "absent"),
        "hard link": lambda: bait.hardlink_to(victim),
        "fifo": lambda: os.mkfifo(bait),
    }[planted]()
    finish(process)

    assert victim.read_text() == "precious"
    assert not (job.folder / "absent").exists()
    [trace] = set(job.traces()) - {bait}
    assert marks(job.dump(trace)) == [2]


@pytest.mark.parametrize("target", ["victim", "absent"])
def test_a_planted_gitignore_link_is_not_followed(job, target):
    (job.folder / "victim").write_text("precious")
    (job.folder / "gpushim-traces").mkdir()
    (job.folder / "gpushim-traces" / ".gitignore").symlink_to(job.folder / target)
    job.run(steps(), "mark=1", env={"GPUSHIM_DIR": None})
    assert (job.folder / "victim").read_text() == "precious"
    assert not (job.folder / "absent").exists()


def test_a_link_planted_as_the_default_folder_is_not_followed(job):
    for name in "elsewhere", "tmp":
        (job.folder / name).mkdir()
    (job.folder / "gpushim-traces").symlink_to("elsewhere")
    run_unchanged(job, steps(), "mark=1", env={"GPUSHIM_DIR": None, "TMPDIR": job.folder / "tmp"}, notes=1)
    assert list((job.folder / "elsewhere").iterdir()) == []
