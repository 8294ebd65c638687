"""Which library a replay runs on, and the rule that a path inside a trace is loaded only on request."""

import shutil

import pytest

from replay.common import OVERSIZED, on_real_cudnn, outcome_of, record
from support import real, sim

BAD_LDA = "context(); gemm_ex(new(cublas.cublasCreate_v2), lda=1)"


@pytest.fixture
def elsewhere(job, tmp_path):
    """A trace of cuBLAS 13.0.2 in a folder that replay's own environment does not name. That has 13.1.0."""
    folder = tmp_path / "of the job"
    shutil.copytree(sim.folder(cublas="13.0.2"), folder, symlinks=True)
    record(job.simulate(folder), BAD_LDA)
    job.simulate()
    return folder


def test_a_recorded_path_is_not_loaded_by_default(job, elsewhere):
    loader_log = job.folder / "loader"
    [outcome] = job.replay(env={"LD_DEBUG": "files,libs", "LD_DEBUG_OUTPUT": loader_log})
    loaded = "".join(path.read_text() for path in job.folder.glob("loader.*"))
    assert (outcome["library"], outcome["reproduced"]) == ("cuBLAS 13.1.0", True)
    assert str(sim.folder()) in loaded
    assert str(elsewhere) not in loaded


def test_recorded_libs_loads_it(job, elsewhere):
    [outcome] = job.replay("--recorded-libs", env={"LD_LIBRARY_PATH": None})
    assert (outcome["library"], outcome["path"]) == ("cuBLAS 13.0.2", str(elsewhere / "libcublas.so.13"))
    assert outcome["reproduced"] is True


def test_recorded_libs_falls_back_where_the_path_is_gone(job, elsewhere):
    shutil.rmtree(elsewhere)
    assert job.replay("--recorded-libs")[0]["library"] == "cuBLAS 13.1.0"


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_active_python_environment_comes_before_the_loaders_path(job, elsewhere, variable):
    prefix = elsewhere.parent / "env[1]"
    wheel = sim.install(prefix / "lib/python3.12/site-packages/nvidia/cu13/lib", "cublas", "13.0.2")
    assert job.replay(env={variable: prefix})[0]["path"] == str(wheel)


def test_several_lib_dirs_compare_versions(job):
    rank_two = "cudnn.cudnnSetTensorNdDescriptor(new(cudnn.cudnnCreateTensorDescriptor), 0, 2, [4, 3], [3, 1])"
    folders = [word for major in (8, 9) for word in ("--lib-dir", str(real.cudnn(major).parent))]
    outcome = outcome_of(on_real_cudnn(job, 8), rank_two, *folders)
    old, new = outcome["libraries"]
    assert (old["status"], old["reproduced"], new["status"], new["reproduced"]) == (3, True, 0, False)
    assert outcome["summary"].startswith(f"fails again on {old['library']}, passes on {new['library']};")
    assert outcome["fix"]["args"] == {"nbDims": 3, "dimA": [4, 3, 1], "strideA": [3, 1, 1]}


def test_a_status_is_the_same_by_name_across_major_versions(job):
    outcome = outcome_of(on_real_cudnn(job, 9), OVERSIZED, "--lib-dir", str(real.cudnn(8)))
    assert (outcome["call"]["status"], outcome["status"], outcome["reproduced"]) == (3000, 9, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--lib-dir", "missing"], "--lib-dir missing: No such file"),
        (["--lib-dir", "traces"], "it holds no libcudnn"),
        (["--time-limit", "soon"], "--time-limit needs a time"),
        (["--memory", "lots"], "--memory needs a size"),
    ],
)
def test_a_bad_option_is_named(sim_job, options, message):
    record(sim_job, BAD_LDA)
    assert message in sim_job.gpushim("replay", *options, status=2).stderr
