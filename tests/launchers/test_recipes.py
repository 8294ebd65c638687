"""The shell recipes of the manual, taken from their pages. The machine is simulated, and so is Slurm."""

import pytest

from launchers.common import FAILING, HEALTHY
from support.job import PYTHON
from support.pages import blocks_of
from support.paths import GPUSHIM, ROOT, SHIM


def recipe(page, test):
    [block] = [block for block in blocks_of(ROOT / "docs" / page) if block.tested_by.endswith(f"::{test}")]
    return block.script()


@pytest.fixture
def prefix(sim_job):
    for name, target in (("bin/gpushim", GPUSHIM), ("bin/python", PYTHON), ("lib/libgpushim.so", SHIM)):
        (sim_job.folder / "opt" / name).parent.mkdir(parents=True, exist_ok=True)
        (sim_job.folder / "opt" / name).symlink_to(target)
    for name, code in (("train.py", FAILING), ("healthy.py", HEALTHY)):
        (sim_job.folder / name).write_text(code)
    sim_job.env |= {"HOME": str(sim_job.folder), "SCRATCH": str(sim_job.folder), "TMPDIR": str(sim_job.folder)}
    return sim_job.folder / "opt"


def test_the_long_job_recipe(sim_job, prefix):
    script = f"PATH={prefix}/bin:$PATH\n{recipe('clusters.md', 'test_the_long_job_recipe')}"
    for program, status in (("train.py", 1), ("healthy.py", 0), ("train.py", 1)):
        sim_job.run("bash", "-e", "-c", script.replace("train.py", program), shim=False, status=status)
    assert [job["finding"]["rule"] for job in sim_job.lines("list", sim_job.folder / "failed")] == ["launch.block"] * 2
    assert list(sim_job.folder.glob("tmp.*")) == []


@pytest.mark.parametrize("shell", ["bash -eu", "sh"])
def test_the_site_recipe(sim_job, prefix, shell):
    profile = recipe("fleet.md", "test_the_site_recipe").replace("/opt/gpushim", str(prefix))
    (sim_job.folder / "profile.sh").write_text(profile.replace("/local/", f"{sim_job.folder}/local/"))

    def submit(number, commands, status):
        script = f". ./profile.sh; {commands}"
        return sim_job.run(*shell.split(), "-c", script, env={"SLURM_JOB_ID": number}, shim=False, status=status)

    assert submit(1, "python healthy.py", 0).stderr == submit(2, "true", 0).stderr == ""
    assert not (sim_job.folder / "gpushim-failed").exists()
    told = submit(3, "python healthy.py; sleep 0.1; python train.py || exit 7", 7).stderr.split()[-1]
    submit(4, "python -c 'from simgpu import *; context(); import os; os.abort()' || true", 0)
    assert [path.name[0] for path in sorted((sim_job.folder / "gpushim-failed").iterdir())] == ["3", "4"]
    assert "launch.block" in sim_job.gpushim("explain", told, status=1).stdout
    assert "lean" in sim_job.gpushim("env", told).stdout
    assert list((sim_job.folder / "local").rglob("*.gpushim")) == []
