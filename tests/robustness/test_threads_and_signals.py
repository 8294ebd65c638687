"""Calls made at awkward moments: beside the loader, on a borrowed stack, or under a signal."""

import os

import pytest

from robustness.common import failed, program
from shim.common import MARK, marks, run_unchanged
from support import build, real, sim


def test_calls_while_another_thread_holds_the_list_of_libraries(sim_job):
    assert run_unchanged(sim_job, program("walking_libraries.c"), timeout=20).stdout == "2000 2\n"
    assert failed(sim_job.dump()) == [MARK, "cuMemAlloc_v2"]
    assert sim_job.losses()["failure_contexts"] >= 2


def test_what_could_not_be_asked_while_another_thread_loads_a_library_is_counted(sim_job):
    plugin = build.plugin("locked_failure.c", "-DPLUGIN")
    sim_job.run(sim.program("locked_failure.c", "-rdynamic"), plugin, timeout=20)
    assert sim_job.losses() == {"failure_contexts": 1}


def test_threads_beyond_those_whose_calls_in_flight_have_room_are_counted(sim_job):
    sim_job.run(sim.program("many_threads.c"))
    assert sim_job.losses().keys() == {"threads"}


@pytest.mark.parametrize("library", ["libgcc_s", "libpython"])
def test_a_failure_while_a_library_that_the_shim_would_call_is_half_loaded(sim_job, library):
    if library == "libgcc_s":
        dependency = real.system_library("libgcc_s.so.1")
    else:
        source = "#include <unistd.h>\nconst unsigned long Py_Version = 0x30c0000;\n"
        dependency = build.plugin(source + "long PyGILState_GetThisThreadState(void) { return !getpid(); }\n")
    last = build.plugin("int unused;\n", "-Wl,-soname,libslow.so")
    plugin = build.plugin("int nothing;\n", "-Wl,--no-as-needed", *build.link(dependency), last)
    fifo = sim_job.folder / "libslow.so"
    os.mkfifo(fifo)
    env = {"LD_LIBRARY_PATH": f"{sim.folder()}:{sim_job.folder}"}
    assert run_unchanged(sim_job, program("half_loaded.c"), plugin, fifo, env=env, timeout=20).stdout == "0\n2000\n"
    assert failed(sim_job.dump()) == [MARK]


@pytest.mark.parametrize(("kib", "asks_nvml"), [(16, False), (64, False), (512, True)])
def test_a_coroutine_is_asked_only_what_its_stack_can_bear(job, kib, asks_nvml):
    job.simulate(holders="4242:neighbour:70000")
    assert run_unchanged(job, program("coroutine.c"), kib).stdout == "2\n"
    assert job.root_cause()["call"]["function"] == "cuMemAlloc_v2"
    assert ("neighbour" in job.gpushim("explain", job.trace_dir, status=1).stdout) == asks_nvml
    assert ("failure_contexts" in job.losses()) != asks_nvml


def interrupt(job, handler):
    assert run_unchanged(job, program("interrupted.c"), handler, env={"GPUSHIM_SIZE": "4M"}).stdout == "done\n"


@pytest.mark.parametrize("handler", ["call", "jump"])
def test_a_signal_handler_interrupts_the_shim(sim_job, handler):
    interrupt(sim_job, handler)
    lost = sim_job.losses()
    assert lost.keys() <= {"dropped_calls", "overwritten_calls"}
    if handler == "jump":  # the thread is not recorded again once it has left the shim halfway
        assert marks(sim_job.dump("--last", 1), 3) or lost["dropped_calls"]
    else:
        assert marks(sim_job.dump("--last", 1), 3) == [1]


def test_a_child_forked_inside_the_shim_leaves_its_parents_trace_alone(sim_job):
    interrupt(sim_job, "fork")
    [parent] = [trace for trace in sim_job.traces() if marks(sim_job.dump(trace, "--last", 1), 3)]
    assert sim_job.losses(parent).keys() <= {"overwritten_calls"}
    numbers = marks(sim_job.dump(parent))
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_calls_that_could_not_wait_for_a_slow_disk_are_counted(sim_job):
    sim_job.run(program("slow_disk.c", "-rdynamic"))
    assert len(marks(sim_job.dump())) == 1
    assert sim_job.losses() == {"dropped_calls": 1}


@pytest.mark.parametrize(("way", "children"), [("fork", 100), ("clone", 4)])
def test_children_are_made_while_other_threads_fail_calls_and_unload_libraries(sim_job, way, children):
    plugin = build.plugin("int nothing;\n", "-Wl,--no-as-needed", sim.library("cudnn", "8.9.7"))
    env = {"GPUSHIM_SIZE": "4M", "LD_LIBRARY_PATH": f"{sim.folder()}:{sim.library('cudnn', '8.9.7').parent}"}
    assert run_unchanged(sim_job, program("churn.c"), plugin, children, way, env=env).stdout == "done\n"
    assert len(marks(sim_job.dump("--function", MARK), 2)) == children
