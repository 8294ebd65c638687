"""Whose fault it is: the GPU's or the kernel's. Xids 13, 31 and 43 come from a real GPU, and all else is simulated."""

import socket
import textwrap

import pytest

from rules.state.test_kernel_faults import assertion
from support.findings import assert_finding, detail_texts
from support.fixtures import real_traces
from support.job import PYTHON, wait_until

START = """\
import os, sys
from simgpu import *
context()
alloc()
launch(kernel("gather"))
"""
LOST = "inject('nvmlDeviceGetTotalEccErrors=15')"


def report_after(job, code, **machine):
    job.simulate(nvml_file=1, **machine).python(START + textwrap.dedent(code), status=None)
    return job.explain()


def fault(job, before, status, **machine):
    return report_after(job, f"{before}\nkernel_fault({status}); exit(cuda.cuCtxSynchronize() != 0)", **machine)[
        "findings"
    ]


@pytest.mark.parametrize(("name", "xid"), [("shared_overrun", 13), ("late_batch", 31), ("sixteenth_batch", 43)])
def test_the_xid_of_a_real_kernel_fault_leaves_the_blame_with_the_program(job, name, xid):
    finding = job.root_cause(real_traces()[f"faults/bad_{name}"])
    assert (finding["rule"], finding["blame"]) == ("context.dead", "program")
    assert f"(Xid {xid}); an Xid does not say in which process" in detail_texts(finding, "gpu")[0]


@pytest.mark.spares("machine.degraded")
def test_a_real_job_that_heard_the_xids_of_its_neighbours_has_no_finding(job):
    assert job.explain(real_traces()["stack/ok_beside_faults"])["findings"] == []


@pytest.mark.parametrize(
    ("before", "status", "grade", "words"),
    [
        ("nvml.simXid(0, 79)", 719, "likely", "fell off the bus (Xid 79)"),
        ("nvml.simXid(0, 31); nvml.simXid(0, 119)", 700, "likely", "(Xid 119)"),
        ("nvml.simXid(0, 94)", 214, "proven", "(Xid 94)"),
        ("nvml.simXid(0, 74)", 719, "likely", "NVLink"),
        (LOST, 719, "proven", "is lost"),
        (f"nvml.nvmlInit_v2(); nvml.nvmlShutdown(); {LOST}", 719, "proven", "is lost"),
        ("for _ in range(200): nvml.simXid(0, 45)\nnvml.simXid(0, 95)", 719, "likely", "(Xid 95)"),
    ],
)
def test_no_kernel_is_blamed_for_the_hardware(job, before, status, grade, words):
    [finding] = fault(job, before, status)
    assert_finding(finding, "context.dead", grade, f"GPU 0 (0000:01:00.0) on {socket.gethostname()}", words)
    assert (finding["blame"], finding["kernel"], finding["suspects"]) == ("machine", None, [])


@pytest.mark.parametrize(
    ("before", "status", "machine", "blame", "detail"),
    [
        ("nvml.simXid(1, 79)", 700, {"devices": 2}, "program", None),
        ("nvml.simXid(0, 94)", 700, {}, None, "(Xid 94)"),
        ("nvml.simXid(0, 94); nvml.simXid(0, 13)", 719, {}, None, "(Xid 94)"),
        ("nvml.simXid(0, 95)", 710, {"assertion": assertion("gather")}, "program", "(Xid 95)"),
        ("nvml.simXid(0, 250)", 700, {}, "program", "reported Xid 250"),
        ("", 700, {"ecc_errors": 5}, "program", None),
        ("os.environ['SIM_ECC_ERRORS'] = '7'", 700, {"ecc_errors": 5}, "program", "2 uncorrected memory errors"),
        ("", 700, {"remap_pending": 1}, "program", "waits to be remapped"),
        ("", 700, {"remap_failed": 1}, "program", "failed to remap"),
    ],
)
def test_the_hardware_is_not_blamed_for_a_kernel(job, before, status, machine, blame, detail):
    [finding] = fault(job, before, status, **machine)
    assert (finding["blame"], finding["kernel"]["name"]) == (blame, "gather")
    assert [detail in text for text in detail_texts(finding, "gpu")] == ([True] if detail else [])


def test_the_drivers_own_word_on_ecc_needs_no_nvml(job):
    job.env["SIM_FAULTS"] = "nvmlInit_v2=9"
    [finding] = fault(job, "", 214)
    assert (finding["blame"], detail_texts(finding, "on")) == ("machine", [f"GPU 0 on {socket.gethostname()}"])


@pytest.mark.parametrize(
    ("code", "machine", "blame"),
    [
        ("inject('cuCtxSynchronize=220'); ok(cuda.cuCtxSynchronize())", {}, "machine"),
        ("kernel_fault(226); ok(cuda.cuCtxSynchronize())", {}, None),
        ("kernel_fault(700); ok(cuda.cuCtxSynchronize())", {"mps": 1}, None),
        ("alloc(40 << 30)", {"holders": "77:neighbour:70000"}, "outside"),
    ],
)
def test_the_blame_follows_the_case_and_not_only_the_rule(job, code, machine, blame):
    assert report_after(job, code, **machine)["findings"][0]["blame"] == blame


UNKNOWN_ERROR = "inject('cuMemAlloc_v2=999'); alloc()"


@pytest.mark.fires("machine.failed")
def test_an_unknown_error_from_a_lost_gpu(job):
    [finding] = report_after(job, f"{LOST}; {UNKNOWN_ERROR}")["findings"]
    assert_finding(finding, "machine.failed", "proven", "is lost")


@pytest.mark.spares("machine.failed")
def test_an_unknown_error_from_a_sound_gpu(job):
    assert "machine" not in [finding["blame"] for finding in report_after(job, UNKNOWN_ERROR)["findings"]]


def test_a_job_that_gives_up_before_any_call_fails(job):
    [finding] = report_after(job, "nvml.simXid(0, 79); exit(1)")["findings"]
    assert_finding(finding, "machine.failed", "likely", "Xid 79")


def test_a_job_that_hangs_on_a_failed_gpu_and_is_killed(job):
    code = START + "inject('cuCtxSynchronize=hang'); nvml.simXid(0, 119); cuda.cuCtxSynchronize()"
    process = job.simulate(nvml_file=1).map_directly().start(PYTHON, job.script(code))
    wait_until(lambda: any(b"after_ticks" in trace.read_bytes()[: 1 << 20] for trace in job.traces()), "the Xid")
    process.kill()
    process.wait()
    assert_finding(job.root_cause(), "machine.failed", "likely", "Xid 119")


@pytest.mark.fires("machine.degraded")
def test_a_job_that_ends_well_gets_a_warning_but_only_for_its_own_gpu(job):
    [finding] = report_after(job, "nvml.simXid(0, 92); nvml.simXid(1, 79)", devices=2)["findings"]
    assert_finding(finding, "machine.degraded", "warning", "Xid 92")
    assert finding["details"] == []
