"""A process that dies of a fault, or aborts."""

import platform
import signal

import pytest

from rules.process.common import FIRST_LINE, details, rules, script
from support import build
from support.findings import assert_finding
from support.job import PYTHON

ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors raise other signals, or none")
MAPPED = "file = open('shard.bin', 'w+b'); file.truncate(8192); "


def crash(job, code, prefix=()):
    library = build.plugin("host_faults.cpp", "-O0")
    code = f"own = ctypes.CDLL('{library}'); {code}"
    return job.run(*prefix, PYTHON, script(job, code), status=None)


@pytest.mark.fires("process.crashed")
@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("own.read_at(None)", ["SIGSEGV in read_at (libhost_faults.so)", "null pointer"]),
        ("import faulthandler; faulthandler.enable(); own.read_at(None)", ["SIGSEGV in read_at", "null pointer"]),
        pytest.param("own.write_at(own.trap)", ["write_at", "writing", "read-only"], marks=ON_X86),
        pytest.param("own.divide(1, 0)", ["SIGFPE in divide", "division by zero"], marks=ON_X86),
        pytest.param("own.trap()", ["SIGILL in trap", "illegal instruction"], marks=ON_X86),
        ("own.check_size(0)", ["SIGABRT in check_size", "size > 0"]),
        ("own.free_twice()", ["SIGABRT in free_twice", "double free"]),
        ("own.raise_error()", ["SIGABRT in raise_error", "std::out_of_range"]),
        (f"{MAPPED}area = mmap.mmap(file.fileno(), 0); file.truncate(10); area[5000]", ["SIGBUS", "only 10 bytes"]),
    ],
)
def test_each_kind_of_crash_is_named_with_its_line(sim_job, code, words):
    crash(sim_job, code)
    finding = sim_job.root_cause()
    assert_finding(finding, "process.crashed", "proven", *words)
    assert (finding["at"]["line"], finding["at"]["language"]) == (FIRST_LINE, "python")


def test_a_full_dev_shm(sim_job):
    prefix = (
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=1m none /dev/shm && exec "$@"',
        "sh",
    )
    if sim_job.run(*prefix, "true", status=None, shim=False).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    code = (
        "file = open('/dev/shm/batch', 'w+b'); file.truncate(1 << 22); mmap.mmap(file.fileno(), 0)[:] = bytes(1 << 22)"
    )
    crash(sim_job, code, prefix)
    assert_finding(sim_job.root_cause(), "process.crashed", "proven", "SIGBUS", "/dev/shm had no room", "1 MiB")


@ON_X86
@pytest.mark.parametrize(("before", "grade"), [("pass", "proven"), ("import faulthandler as f; f.enable()", "likely")])
def test_a_stack_overflow(sim_job, before, grade):
    crash(sim_job, f"{before}; own.recurse(0)")
    finding = sim_job.root_cause()
    assert_finding(finding, "process.crashed", grade, "in recurse", "stack overflowed")
    assert finding["at"]["line"] == FIRST_LINE


def test_a_crash_during_exit(sim_job):
    crash(sim_job, "own.crash_at_exit()")
    assert_finding(sim_job.root_cause(), "process.crashed", "proven", "while exiting", "write_at")


def test_the_json_and_a_pack_have_the_signal_and_the_threads(sim_job):
    crash(
        sim_job,
        "\ndef load(): own.read_at(None)\nthread = threading.Thread(target=load); thread.start(); thread.join()",
    )
    pack = sim_job.folder / "shared.gpushim"
    sim_job.gpushim("pack", sim_job.trace_dir, "-o", pack)
    for report in (sim_job.explain(), sim_job.explain(pack)):
        [process] = report["processes"]
        assert process["signal"] == {"name": "SIGSEGV", "sender": None}
        assert "load" in [thread["stack"][0]["function"] for thread in process["threads"] if thread["stack"]]
        assert report["findings"][0]["at"]["function"] == "load"
        assert "the main thread was at" in details(report["findings"][0])
    markdown = sim_job.gpushim("explain", "--markdown", sim_job.trace_dir, status=1).stdout
    assert "SIGSEGV" in markdown
    assert sim_job.folder.name not in markdown + str(sim_job.explain(pack)["processes"][0]["threads"])


def test_a_worker_that_made_no_call_is_named(sim_job):
    crash(
        sim_job,
        "\ndef load(): own.read_at(None)\nworker = fork.Process(target=load); worker.start(); worker.join(); 1 / 0",
    )
    finding = sim_job.root_cause()
    assert_finding(finding, "process.crashed", "proven", "a worker", "read_at")
    assert finding["at"]["function"] == "load"


def test_a_call_of_another_thread_is_not_blamed(sim_job):
    code = "inside = threading.Event(); on_call('cuCtxSynchronize', lambda: inside.set() or time.sleep(100))"
    crash(
        sim_job,
        f"{code}; threading.Thread(target=lambda: context() and step()).start(); inside.wait(); own.read_at(None)",
    )
    assert rules(sim_job.explain()) == ["process.crashed"]


def test_a_crash_inside_a_call_keeps_its_rule_and_gains_the_signal(sim_job):
    crash(sim_job, "inject('cuCtxSynchronize=crash'); step()")
    [finding] = sim_job.explain()["findings"]
    assert finding["rule"] == "call.crashed"
    assert "SIGSEGV" in details(finding)


@pytest.mark.spares("process.crashed")
def test_a_crash_on_the_way_out_does_not_hide_the_exception(sim_job):
    assert crash(sim_job, "own.crash_at_exit(); {}['loss']").returncode == -signal.SIGSEGV
    assert "ended with KeyError" in sim_job.gpushim("explain", sim_job.trace_dir).stdout.splitlines()[0]


def test_a_process_that_has_set_its_title_goes_by_it(sim_job):
    """As setproctitle() does, it writes the title over its arguments and fills the rest with NULs."""
    code = """
        import ctypes
        start = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "program_invocation_name").value
        size = len(open("/proc/self/cmdline", "rb").read())
        ctypes.memmove(start, b"ray::work".ljust(size, b"\\0"), size)
        import simgpu; simgpu.context(); ctypes.string_at(0)
    """
    sim_job.python(code, status=-signal.SIGSEGV)
    report = sim_job.gpushim("explain", status=1).stdout
    assert report.startswith("error[process.crashed]: ray::work died of SIGSEGV")
    assert " (ray::work) ended " in report


@pytest.mark.parametrize("has_failed_peer", [False, True])
def test_an_abort_by_jaxs_distributed_service_only_follows_from_another_process(sim_job, has_failed_peer):
    (source := sim_job.folder / "client.c").write_text(
        "#include <stdlib.h>\nstatic void DistributedRuntimeClient_fail(void) { abort(); }\n"
        "void (*volatile callback)(void) = DistributedRuntimeClient_fail; void on_error(void) { callback(); }"
    )
    library = build.compile_to("libjax_common.so", [source], "-shared", "-fPIC")
    job = {"SLURM_JOB_ID": 5, "SLURM_STEP_ID": 0, "SLURM_NTASKS": 2}
    path = script(sim_job, f"sys.argv[1:] and {{}}['label']; ctypes.CDLL('{library}').on_error()")
    if has_failed_peer:
        sim_job.run(PYTHON, path, "fails", env=job | {"SLURM_PROCID": 1}, status=1)
    sim_job.run(PYTHON, path, env=job | {"SLURM_PROCID": 0}, status=-signal.SIGABRT)
    first_line = sim_job.gpushim("explain", status=None).stdout.splitlines()[0]
    assert ("ended with KeyError" if has_failed_peer else "JAX's distributed service ended it") in first_line


def test_stacks_are_read_by_a_thread_whose_id_is_the_upper_half_of_a_pointer(sim_job):
    """The shim looks for the id in glibc's description of the thread, which begins with its own address."""
    namespace = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "sh", "-c", '"$@"; exit', "sh")
    choose_id = "open('/proc/sys/kernel/ns_last_pid', 'wb', 0).write(b'%d' % ((threading.get_ident() >> 32) - 1))"
    if sim_job.run(*namespace, PYTHON, "-c", f"import threading; {choose_id}", shim=False, status=None).returncode:
        pytest.skip("this machine does not let a process choose the next thread's id")
    code = (
        f"time.sleep(0.2); {choose_id}\nthreading.Thread(target=lambda: ctypes.string_at(0)).start(); time.sleep(100)"
    )
    sim_job.run(*namespace, PYTHON, script(sim_job, code), status=128 + signal.SIGSEGV)
    assert f"the main thread was at job.py:{FIRST_LINE + 1}" in details(sim_job.root_cause())
