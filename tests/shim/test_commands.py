"""`gpushim run` stands aside for the job, and every command refuses what is not a trace."""

import os
import signal

import pytest

from shim.common import TOO_LARGE, marks, steps
from support import build
from support.paths import GPUSHIM

READERS = ["dump", "explain"]


def as_the_shell_sees(status):
    return 128 - status if status < 0 else status


@pytest.mark.parametrize("status", [0, 1, 2, 42])
def test_run_passes_on_streams_arguments_and_status(job, status):
    script = f'cat; printf "[%s]" "$@"; echo complaint >&2; exit {status}'
    result = job.gpushim("run", "--", "sh", "-c", script, "sh", "two words", "--json", "", stdin="in\n", status=status)
    assert result.stdout == "in\n[two words][--json][]"
    assert result.stderr.startswith("complaint\n")


def test_run_is_silent_about_a_healthy_job(job):
    result = job.gpushim("run", steps(), "mark=1")
    assert (result.stdout, result.stderr) == (job.run(steps(), "mark=1", shim=False).stdout, "")
    assert marks(job.dump()) == [1]


def test_run_explains_a_failing_job_on_stderr_and_only_that_job(job):
    job.run(steps(9), "mark=0")
    result = job.gpushim("run", steps(9), TOO_LARGE, "exit=3", status=3)
    assert "cudnn.tensor.span" in result.stderr
    assert "cudnnSetTensor4dDescriptor" not in result.stderr
    assert result.stdout == job.run(steps(9), TOO_LARGE, shim=False).stdout


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSEGV])
def test_run_reports_the_signal_that_ended_the_job(job, ending):
    result = job.gpushim("run", steps(), "mark=1", f"raise={ending:d}", status=None)
    assert as_the_shell_sees(result.returncode) == 128 + ending


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "USR2"])
def test_run_passes_a_signal_on_to_the_job(job, name):
    script = f"trap 'exit 7' {name}; echo ready; while :; do sleep 0.05; done"
    number = signal.Signals[f"SIG{name}"]
    # A shell starts its background jobs with some signals ignored, and then they cannot be trapped.
    process = job.start(
        GPUSHIM, "run", "sh", "-c", script, shim=False, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    )
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    assert process.wait(timeout=20) == 7


def test_run_leaves_the_job_its_signal_settings(job):
    def as_nohup_does():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    command = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    bare = job.run(*command, shim=False, preexec_fn=as_nohup_does)
    assert job.gpushim("run", "--", *command, preexec_fn=as_nohup_does).stdout == bare.stdout


@pytest.mark.unsanitized  # the hook would hand the runtime its own interceptors
def test_run_keeps_what_the_user_preloads(job):
    hook = build.plugin("dlsym_hook.c")
    assert str(hook) in job.gpushim("run", "--", "printenv", "LD_PRELOAD", preload=[hook]).stdout


def test_run_names_a_command_that_does_not_exist(job):
    assert "no-such-command" in job.gpushim("run", "no-such-command", status=127).stderr


@pytest.mark.parametrize("command", ["run", *READERS])
def test_help(job, command):
    assert f"gpushim {command}" in job.gpushim(command, "--help").stdout


@pytest.mark.parametrize("arguments", [["frobnicate"], ["dump", "--frobnicate"], ["run"]], ids=" ".join)
def test_bad_usage(job, arguments):
    result = job.gpushim(*arguments, status=2)
    assert (result.stdout, bool(result.stderr)) == ("", True)


def write_newer_format(job, path):
    job.run(steps(), "mark=1")
    trace = bytearray(job.traces()[0].read_bytes())
    trace[8] += 1  # the format version follows the magic
    path.write_bytes(trace)


NOT_TRACES = {
    "missing": lambda job, path: None,
    "empty": lambda job, path: path.touch(),
    "text": lambda job, path: path.write_text("loss 0.25\n" * 100_000),
    "program": lambda job, path: path.write_bytes(steps().read_bytes()),
    "empty folder": lambda job, path: path.mkdir(),
    "fifo": lambda job, path: os.mkfifo(path),
    "newer format": write_newer_format,
}


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("kind", NOT_TRACES)
def test_what_is_not_a_trace_gets_one_line(job, command, kind):
    path = job.folder / "input.gpushim"
    NOT_TRACES[kind](job, path)
    result = job.gpushim(command, path, status=2, timeout=20)
    [line] = result.stderr.splitlines()
    assert path.name in line
    assert result.stdout == ""


def test_with_no_path_the_newest_job_is_read(job):
    job.gpushim("run", steps(), "mark=1111")
    job.gpushim("run", steps(), "mark=2222")
    text = job.gpushim("dump").stdout
    assert "n=2222" in text
    assert "n=1111" not in text


def test_a_trace_that_is_named_twice_is_read_once(sim_job):
    sim_job.python("from simgpu import *; context()")
    assert sim_job.dump(sim_job.trace_dir, *sim_job.traces()) == sim_job.dump(sim_job.trace_dir)
