"""`gpushim env`, on the simulated machine."""

import json

from support import build, sim

LATE_CUBLAS = """
    import os
    from simgpu import *
    os.environ["CUDA_VISIBLE_DEVICES"] = "1"
    context()
    new(cublas.cublasCreate_v2)
"""


def test_it_shows_devices_libraries_and_when_variables_changed(job):
    job.simulate(devices=2, name="Test GPU", cc=8.6, total_mib=2048, compute_mode=3)
    job.python(LATE_CUBLAS, "--epochs", 3, env={"CUDA_VISIBLE_DEVICES": "0,1", "HF_TOKEN": "hf_secret"})
    [found] = job.lines("env", status=0)
    assert found["arguments"][-2:] == ["--epochs", "3"]
    assert [(device["name"], device["memory"]) for device in found["devices"]] == [("Test GPU", 2 << 30)]
    driver, cublas = found["libraries"]
    assert (driver["soname"], driver["driver_release"]) == ("libcuda.so.1", "580.65.06")
    assert (cublas["version"], cublas["origin_variable"]) == ("13.1.0", "LD_LIBRARY_PATH")
    assert (driver["after_first_call"], cublas["after_first_call"]) == (False, True)
    assert found["variables"]["CUDA_VISIBLE_DEVICES"] == "1"
    assert found["variable_changes"] == [{"name": "CUDA_VISIBLE_DEVICES", "value": "1", "before": "first call"}]
    report = job.gpushim("env").stdout
    assert "Test GPU (compute capability 8.6), 2 GiB, exclusive-process mode" in report
    assert 'CUDA_VISIBLE_DEVICES=0,1  (changed to "1" before first call)' in report
    assert "late, after the first GPU call" in report
    assert "hf_secret" not in report + json.dumps(found)


def test_it_names_the_copy_that_a_library_shadows(job):
    own = sim.install(job.folder / "own", "cublas", "13.1.0")
    source = "int cublasCreate_v2(void **);\nint main(void) { void *h; return cublasCreate_v2(&h); }"
    program = build.program(source, "-Wl,--enable-new-dtags", *build.link(own))
    job.simulate(sim.folder(cublas="13.0.2")).run(program)
    [cublas] = [library for library in job.lines("env", status=0)[0]["libraries"] if library["soname"] == own.name]
    assert (cublas["version"], cublas["at_start_up"], cublas["shadows"]["path"]) == ("13.0.2", True, str(own))
    assert f"{own}, which {program} expects" in job.gpushim("env").stdout


def test_it_shows_ptxas_and_blind_spots(job):
    ptxas = job.folder / "ptxas"
    ptxas.touch(0o755)
    job.simulate(sim.folder(cudnn="10.0.0"))
    job.python("from simgpu import *; context(); Library('libcudnn.so.10').load()", env={"PATH": job.folder})
    assert job.lines("env", status=0)[0]["ptxas"]["path"] == str(ptxas)
    assert "libcudnn.so.10 were not recorded" in job.gpushim("env").stdout


def test_processes_that_are_set_up_alike_are_folded(sim_job):
    for rank in range(3):
        sim_job.python("from simgpu import *; context()", env={"RANK": rank, "SIM_CC": 7.0 if rank == 2 else 9.0})
    report = sim_job.gpushim("env", sim_job.trace_dir).stdout
    assert report.count("Libraries") == 2
    assert "1 more process had the same set-up" in report
    assert sim_job.gpushim("env", "--all", sim_job.trace_dir).stdout.count("Libraries") == 3


def test_a_file_that_is_no_trace_is_refused(job):
    (job.folder / "notes.txt").write_text("hello")
    assert "not a gpushim trace" in job.gpushim("env", "notes.txt", status=2).stderr


def test_it_knows_of_the_losses_that_explain_counts(sim_job):
    sim_job.python("from simgpu import *\nfor n in range(20000): tensor4d(n, 1, 1, 1)", env={"GPUSHIM_SIZE": "4M"})
    assert f"{sim_job.losses()['objects']:,}" in sim_job.gpushim("env").stdout
