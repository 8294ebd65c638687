"""Private words in odd places. What is not known to be safe does not stay."""

import pytest

from support.job import PYTHON

FAILING = "from simgpu import *\ncontext()\n{}\nexit(launch(kernel('fill'), block=(2000, 1, 1)))"


def shared_text(job, **options):
    job.gpushim("pack", job.trace_dir, **options)
    texts = [
        job.gpushim(*command, "report.gpushim", status=None).stdout for command in (["env"], ["list"], ["explain"])
    ]
    markdown = job.gpushim("explain", "--markdown", job.trace_dir, status=1, **options).stdout
    return "".join([(job.folder / "report.gpushim").read_bytes().decode("latin-1"), *texts, markdown]).lower()


def fail_in(job, folder, extra="", **options):
    script = job.folder / folder / "train.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(FAILING.format(extra))
    job.run(PYTHON, script, cwd=script.parent, status=1, **options)


@pytest.mark.parametrize(
    ("user", "folder"),
    [
        ("okonkwo", "data/Okonkwo"),
        ("ada okonkwo", "data/Ada Okonkwo"),
        ("okonkwo2", "data/okonkwo"),
        ("okonkwo@lab.example", "data/okonkwo"),
        ("other", "scratch/gpfs/okonkwo"),
        ("other", "home/LAB/okonkwo"),
    ],
)
def test_a_name_in_a_path(sim_job, user, folder):
    fail_in(sim_job, folder, env={"USER": user})
    assert "okonkwo" not in shared_text(sim_job, env={"USER": user})


@pytest.mark.parametrize("variable", ["PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID"])
def test_a_launch_host_in_a_jobs_id(sim_job, variable):
    fail_in(sim_job, ".", env={variable: "prterun-loginsecret7-4242@1", "RANK": 0})
    assert "loginsecret" not in shared_text(sim_job)


def test_a_title_that_holds_arguments(sim_job):
    retitle = """
import ctypes
libc, title = ctypes.CDLL(None), b"t --key hunter2"
ctypes.memmove(ctypes.c_void_p.in_dll(libc, "program_invocation_name").value, title + b"\\0", len(title) + 1)
libc.prctl(15, title)
"""
    sim_job.python(retitle + FAILING.format(""), status=1)
    assert "hunter2" not in shared_text(sim_job)


def test_an_exceptions_message(sim_job):
    fail_in(sim_job, ".", "cuda.cuInit(1); raise ValueError('bad token hunter2')")
    assert "hunter2" not in shared_text(sim_job)


def test_a_folder_called_user_does_not_cost_the_line(sim_job):
    fail_in(sim_job, "home/user")
    assert "train.py:4" in sim_job.gpushim("explain", "--markdown", sim_job.trace_dir, status=1).stdout
