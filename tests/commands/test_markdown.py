"""`gpushim explain --markdown`, read back by GitHub's parser. The jobs run on the simulated machine."""

import re
import socket
import subprocess
from xml.etree import ElementTree

from commands.private import SECRETS, record_private_job

HOSTILE = "a|b\\| ``` `x` <img src=x> [link](y) @someone\n```\n# heading"


def markdown(job, *options, status=1):
    return job.gpushim("explain", "--markdown", *options, status=status).stdout


def nodes(report):
    """The kind and the text of each node in the document."""
    command = ["cmark-gfm", "--extension", "table", "--to", "xml"]
    tree = ElementTree.fromstring(
        subprocess.run(command, input=report, capture_output=True, text=True, check=True).stdout
    )
    return [(node.tag.split("}")[-1], node.text or "") for node in tree.iter()]


def test_it_has_what_maintainers_ask_for(sim_job):
    sim_job.simulate(devices=4, name="Test GPU", total_mib=2048, free_mib=900)
    sim_job.python("from simgpu import *; context(); exit(gemm_ex(new(cublas.cublasCreate_v2), lda=63))", status=7)
    report = markdown(sim_job)
    cells = [text for kind, text in nodes(report) if kind == "code"]
    assert "4 x Test GPU (compute capability 9.0), 2 GiB" in cells
    assert any(cell.startswith("driver 580.65.06") for cell in cells)
    assert cells[cells.index("cuBLAS 13.1.0") + 1].endswith("/libcublas.so.13")
    assert "cublasGemmEx(transa=N, transb=N, m=64, n=64, k=64" in report
    assert "job.py:1" in report
    assert re.search(r"Free GPU memory \| `[\d,.]+ MiB of 2 GiB`", report)
    assert ("code_block", sim_job.gpushim("repro").stdout) in nodes(report)


def test_names_are_left_out_unless_asked_for(job):
    record_private_job(job)
    assert [secret for secret in SECRETS if secret in markdown(job, "--all")] == []
    kept = markdown(job, "--no-redact")
    assert [
        word for word in ("marguerite", "--key=hunter2", "GPU-5e1f", socket.gethostname()) if word not in kept
    ] == []


def test_a_host_is_not_named_in_the_report_of_its_ranks(sim_job):
    for rank in (0, 1):
        code = "from simgpu import *; context(); exit(cuda.cuMemAlloc_v2(byref(c_void_p()), 1 << 50))"
        sim_job.python(code, env={"RANK": rank, "WORLD_SIZE": 2}, status=2)
    assert " on HOST1) first, then rank 1" in markdown(sim_job)


def test_text_from_the_trace_stays_text(sim_job):
    sim_job.simulate(name=HOSTILE.replace("\n", " "))
    code = "from simgpu import *; import sys; context(); exit(cuda.cuModuleLoad(byref(c_void_p()), sys.argv[1]) != 0)"
    sim_job.python(code, HOSTILE, env={"XLA_FLAGS": HOSTILE}, status=1)
    found = nodes(markdown(sim_job, "--no-redact"))
    assert {kind for kind, text in found if "someone" in text} == {"code_block", "code"}
    assert {kind for kind, text in found if "img" in text} == {"code_block", "code"}
    assert sum(kind == "heading" for kind, _ in found) == 1


def test_a_run_without_a_finding_still_describes_its_machine(sim_job):
    sim_job.python("from simgpu import *; context(); exit(3)", status=3)
    report = markdown(sim_job, status=0)
    assert "No cause found" in report
    assert "Simulated GPU" in report
    assert "choose one of" in sim_job.gpushim("explain", "--markdown", "--json", status=2).stderr
