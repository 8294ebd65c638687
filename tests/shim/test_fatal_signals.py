"""The job cannot tell that the shim handles its fatal signals. The driver is simulated."""

import functools
import json
import os
import re
import resource
import shutil
import signal
import struct
import subprocess

import pytest

from shim.common import run_unchanged
from support import build, real, sim
from support.job import PYTHON, wait_until
from support.paths import SHIM

PRELUDE = "import ctypes, os, signal, sys, threading\nfrom simgpu import *\ncontext()\n"


def signal_of(job):
    """As the trace has it. The tests' own process is not under the shim, so only the handler can have noted it."""
    [process] = job.explain()["processes"]
    return process["signal"] and signal.Signals[process["signal"]["name"]]


def dies(mode):
    return sim.program("dying.c", "-O0"), mode


@pytest.mark.parametrize(
    ("mode", "number"),
    [
        ("read", signal.SIGSEGV),
        ("jump", signal.SIGSEGV),
        ("trap", signal.SIGILL),
        ("cut-file", signal.SIGBUS),
        ("corrupt-heap", signal.SIGABRT),
        ("wrecked-stack", signal.SIGSEGV),
        ("small-alternate-stack", signal.SIGSEGV),
        ("many-threads", signal.SIGSEGV),
        ("loader-locked", signal.SIGSEGV),
        ("handler-raises-again", signal.SIGSEGV),
        ("handler-returns", signal.SIGSEGV),
        ("thread-kills-then-exits", signal.SIGTERM),
        ("suspended", signal.SIGTERM),
    ],
)
@pytest.mark.unsanitized
def test_the_process_dies_of_the_same_signal_which_is_recorded(sim_job, mode, number):
    run_unchanged(sim_job, *dies(mode), status=-number)
    assert signal_of(sim_job) == number


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("mode", "status"),
    [("overflow", -signal.SIGSEGV), ("actions", 0), ("recovers", 0), ("takes-it-later", 0), ("vfork", 0)],
)
def test_what_the_job_does_with_signals_is_unchanged(sim_job, mode, status):
    run_unchanged(sim_job, *dies(mode), status=status)
    assert status or signal_of(sim_job) is None


@pytest.mark.parametrize("when", ["before", "after"])
def test_faulthandler_prints_the_same(sim_job, when):
    enable = "import faulthandler; faulthandler.enable(all_threads=False)\n"
    code = (enable + PRELUDE if when == "before" else PRELUDE + enable) + "ctypes.string_at(8)"
    assert "string_at" in run_unchanged(sim_job, PYTHON, sim_job.script(code), status=-signal.SIGSEGV).stderr
    assert signal_of(sim_job) == signal.SIGSEGV


OVERFLOWS = """
def show_alternate_stack():
    stack = (ctypes.c_size_t * 3)()
    assert ctypes.CDLL(None).sigaltstack(None, stack) == 0
    print(bool(stack[0]), stack[1] & 0xFFFF, stack[2], flush=True)
signal.signal(signal.SIGUSR1, lambda *_: show_alternate_stack())
os.kill(os.getpid(), signal.SIGUSR1)
if sys.argv[1] == "faulthandler":
    import faulthandler
    faulthandler.enable(all_threads=False)
    show_alternate_stack()
nested = [1]
for _ in range(2_000_000):
    nested = map(abs, nested)
if sys.argv[1] != "worker" or os.fork() == 0:
    next(nested)
print(os.wait()[1] & 0x7F, flush=True)
os._exit(0)
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("way", ["plain", "faulthandler", "worker"])
def test_python_cannot_tell_that_it_has_an_alternate_stack_when_its_own_overflows(sim_job, way):
    status = 0 if way == "worker" else -signal.SIGSEGV
    run_unchanged(sim_job, PYTHON, sim_job.script(PRELUDE + OVERFLOWS), way, status=status)
    finding = sim_job.root_cause()
    assert (finding["rule"], finding["at"]["line"]) == ("process.crashed", 19)


def test_a_keyboard_interrupt_and_an_ignored_hangup(sim_job):
    code = f"{PRELUDE}os.kill(os.getpid(), signal.SIGHUP); print('lives', flush=True); os.kill(os.getpid(), 2)"
    result = run_unchanged(sim_job, "nohup", PYTHON, sim_job.script(code), status=-signal.SIGINT)
    assert result.stdout == "lives\n"


def core_summary(path):
    """The signal, its code and its address, from the core file's NT_SIGINFO note."""
    with open(path, "rb") as core:
        start = core.read(1 << 20)
    return struct.unpack_from("<iii4xQ", start, start.index(b"IGISCORE") + 12)


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", ["read", "corrupt-heap"])
def test_the_core_file_has_the_original_signal(sim_job, mode):
    limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    summaries = []
    for shim in False, True:
        options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)), "shim": shim}
        sim_job.run(*dies(mode), status=None, **options)
        if not (cores := list(sim_job.folder.glob("core*"))):
            pytest.skip("this machine writes no core file into the working folder")
        summaries.append(core_summary(cores[0])[: 4 if mode == "read" else 3])
        cores[0].unlink()
    assert summaries[1] == summaries[0]


@pytest.mark.unsanitized
def test_a_debugger_stops_at_the_fault_and_again_when_the_default_action_is_due(sim_job):
    if not shutil.which("gdb"):
        pytest.skip("gdb is not installed")
    commands = [word for command in ("run", "continue") for word in ("-ex", command)]
    output = sim_job.run("gdb", "-nx", "-batch", *commands, "--args", *dies("read"), status=None).stdout
    if "ptrace" in output or "SIGSEGV" not in output:
        pytest.skip("gdb cannot trace a process here")
    assert re.search(r"received signal SIGSEGV.*\n(?:\[.*\n)*.*read_nothing", output)
    assert output.count("received signal SIGSEGV") == 2


def test_process_1_still_ignores_what_it_does_not_handle(sim_job):
    prefix = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")
    if sim_job.run(*prefix, "true", status=None, shim=False).returncode:
        pytest.skip("this user cannot make a pid namespace")
    code = f"{PRELUDE}os.kill(1, signal.SIGTERM); os.kill(1, signal.SIGABRT); print(os.getpid())"
    assert run_unchanged(sim_job, *prefix, PYTHON, sim_job.script(code)).stdout == "1\n"


def test_a_forked_child_is_stopped_as_before_and_leaves_its_parents_trace_alone(sim_job):
    code = f"""{PRELUDE}
for number in signal.SIGTERM, signal.SIGSEGV:
    child = os.fork() or os.kill(os.getpid(), number)
    print(os.waitpid(child, 0)[1] & 127)
"""
    assert run_unchanged(sim_job, PYTHON, "-W", "ignore", sim_job.script(code)).stdout == "15\n11\n"
    assert 0 in [process["exit_status"] for process in sim_job.explain()["processes"]]


# ---- Runtimes that use SIGSEGV themselves. Another thread starts the driver while they run. ----

JAVA = """
public class Job {
    static int length(int[] array) { return array.length; }
    static int dive() { return dive() + 1; }
    public static void main(String[] arguments) {
        int caught = 0;
        for (int i = 0; i < 2000000; i++)
            try { length(i % 1000 == 0 ? null : new int[1]); } catch (NullPointerException e) { caught++; }
        try { dive(); } catch (StackOverflowError e) { caught++; }
        System.out.println(caught);
        System.exit(3);
    }
}
"""
JULIA = """
dive() = dive() + 1
println(try dive() catch error; typeof(error) end)
Threads.@threads for _ in 1:4; GC.gc(false) end
ccall((:cuInit, "libcuda.so.1"), Cint, (Cint,), 0)
println(try dive() catch error; typeof(error) end)
flush(stdout)
crash() = unsafe_load(Ptr{Int}(8))
println(crash())
"""
GO = """
package main

// int cuInit(unsigned);
import "C"
import ("fmt"; "syscall"; "time")

func main() {
    C.cuInit(0)
    defer func() {
        fmt.Println(recover())
        syscall.Kill(syscall.Getpid(), syscall.SIGTERM)
        time.Sleep(time.Hour)
    }()
    var nothing *int
    fmt.Println(*nothing)
}
"""


def program_or_skip(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.mark.unsanitized
def test_java(sim_job):
    (sim_job.folder / "Job.java").write_text(JAVA)
    helper = build.plugin("first_call.c")
    options = {"preload": [SHIM, helper], "bare_preload": [helper], "env": {"FIRST_CALL_US": 0}, "status": 3}
    assert run_unchanged(sim_job, program_or_skip("java"), "Job.java", **options).stdout == "2001\n"
    assert sim_job.calls("cuInit")


@pytest.mark.unsanitized
def test_julia(sim_job):
    (sim_job.folder / "job.jl").write_text(JULIA)
    command = real.julia(), "--startup-file=no", "-t2", "job.jl"
    bare, shimmed = (sim_job.run(*command, shim=shim, status=-signal.SIGSEGV) for shim in (False, True))
    assert shimmed.stdout == bare.stdout == "StackOverflowError\n" * 2
    assert "crash at" in shimmed.stderr
    assert signal_of(sim_job) == signal.SIGSEGV


@pytest.mark.unsanitized
def test_go(sim_job):
    def compile_into(folder):
        (folder / "job.go").write_text(GO)
        env = os.environ | {"CGO_LDFLAGS": str(sim.library("cuda")), "GOCACHE": str(folder / "cache")}
        subprocess.run([program_or_skip("go"), "build", "-o", "job", "job.go"], cwd=folder, env=env, check=True)

    program = build.cached_folder("go", [GO], compile_into) / "job"
    assert "nil pointer" in run_unchanged(sim_job, program, status=-signal.SIGTERM).stdout
    assert sim_job.calls("cuInit")


WORKERS = """
    import multiprocessing, sys, threading
    from simgpu import *
    def in_worker(): threading.Event().wait()
    if __name__ == "__main__":
        context()
        for method in "fork", "spawn":
            multiprocessing.get_context(method).Process(target=in_worker).start()
        threading.Thread(target=in_worker).start()
        sys.stdin.read()
"""


def test_the_watcher_reads_threads_and_forked_and_spawned_workers_on_every_python(sim_job):
    """The jobs run side by side, since each has to stall first. simgpu needs 3.9."""
    script, folders = sim_job.script(WORKERS), {}
    for version in real.PYTHON_VERSIONS[1:]:
        folders[version] = sim_job.folder / version
        sim_job.start(real.python(version), script, env={"GPUSHIM_DIR": folders[version]})

    def has_all(folder):
        report = sim_job.gpushim("explain", "--json", folder, status=None).stdout
        threads = json.loads(report)["processes"][0]["threads"] if report else []
        return sum("in_worker" in str(thread["stack"]) for thread in threads or []) == 3

    for version, folder in folders.items():
        wait_until(functools.partial(has_all, folder), f"the stacks on Python {version}", timeout=120, pause=0.2)
