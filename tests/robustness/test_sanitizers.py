"""A short run under each sanitizer, and of each fuzz target. `make test-sanitized` and `make fuzz` go further."""

import fcntl
import functools
import os
import re
import shutil
import subprocess

import pytest

from robustness import forge
from robustness.common import PROGRAMS, program, readers
from support import sim
from support.job import RUNNER
from support.paths import BUILD, ROOT, TESTS

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(bool(RUNNER) or not shutil.which("clang"), reason="needs clang, and no emulator"),
]
SMALLEST = {"GPUSHIM_SIZE": "4M"}


@functools.cache
def built(target):
    """Makes `sanitized` or `thread-sanitized`, and returns its folder."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    with open(BUILD / f"{target}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = ["make", f"BUILD={os.path.relpath(BUILD, ROOT)}", target]
        result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return BUILD / target


def run_without_a_race(job, source, *arguments):
    shim = built("thread-sanitized") / "libgpushim.so"
    binary, log = job.folder / "program", job.folder / "races"
    flags = ["-fsanitize=thread", "-g", f"-I{ROOT}", f"-I{BUILD}", "-o", binary]
    job.run("clang", *flags, PROGRAMS / source, *sim.link(), shim=False)
    # The simulated libraries are not instrumented, so what they do through libc would be misjudged.
    # Reports go to a file, since the shim's own threads have no stderr.
    # The sanitizer would call the shim's sigaltstack() before instrumented code can run.
    env = SMALLEST | {"TSAN_OPTIONS": f"ignore_noninstrumented_modules=1 use_sigaltstack=0 log_path={log}"}
    result = job.run(binary, *arguments, preload=[shim], env=env, status=None)
    reports = "".join(path.read_text() for path in job.folder.glob(f"{log.name}.*"))
    assert (result.returncode, result.stderr) == (0, ""), reports


def test_threads_share_the_ring_without_a_race(sim_job):
    run_without_a_race(sim_job, "crowd.c", 6000)
    assert sim_job.losses()["overwritten_calls"]


def test_the_last_copy_follows_the_watchers_without_a_race(sim_job):
    run_without_a_race(sim_job, "exit_after_copy.c")
    [call] = sim_job.calls("cuMemAlloc_v2", "--failed")
    assert call["args"]["bytesize"] == 1 << 40


def test_the_shim_and_every_command_under_asan_and_ubsan(sim_job):
    folder = built("sanitized")
    options = {"preload": [folder / "libgpushim.so"], "env": SMALLEST | {"ASAN_OPTIONS": "detect_leaks=0"}}
    for command in (
        (program("crowd.c"), 1000),
        *((sim.program("unwinding.cpp"), way) for way in ("throw", "longjmp", "cancel")),
        (sim.program("exiting.c"),),
    ):
        assert sim_job.run(*command, status=None, **options).stderr == ""
    shutil.rmtree(sim_job.trace_dir)
    assert sim_job.python((TESTS / "golden/job.py").read_text(), 100, status=None, **options).stderr == ""
    for words in readers():
        paths = sim_job.traces() * (2 if words[0] == "diff" else 1)
        result = sim_job.run(folder / "gpushim", *words, *paths, shim=False, status=None)
        assert result.returncode in (0, 1) or "nothing to reproduce" in result.stderr, result.stderr
        assert "Sanitizer" not in result.stderr


@pytest.mark.parametrize("status", [-(2**31), 2**31 - 1])
def test_an_extreme_exit_status_under_ubsan(sim_job, status):
    sim_job.python("import simgpu; simgpu.context()")
    [path] = sim_job.traces()
    forge.Trace(path).set_field("end_code", status).save(path)
    report = sim_job.run(built("sanitized") / "gpushim", "explain", path, shim=False).stdout
    assert f"exited with status {status}." in report


@pytest.mark.parametrize("name", [path.stem for path in sorted(TESTS.glob("unit/test_*.c"))])
def test_a_unit_program_under_asan_and_ubsan(job, name):
    job.run(built("sanitized") / "tests/unit" / name, shim=False, cwd=ROOT)


@pytest.mark.parametrize(
    ("target", "runs", "least_coverage"), [("image", 100_000, 50), ("dump", 3000, 150), ("trace", 1000, 3000)]
)
def test_a_fuzz_target(job, target, runs, least_coverage):
    command = (TESTS / "fuzz/run", built("sanitized") / "fuzz", target, job.folder / "corpus")
    log = job.run(*command, "-seed=1", f"-runs={runs}", "-print_funcs=0", shim=False, timeout=600).stderr
    assert int(re.search(r"DONE +cov: (\d+)", log)[1]) > least_coverage
    assert target != "trace" or re.search(r"extremes: judged \d+,", log)
