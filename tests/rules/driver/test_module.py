"""Modules, and the second half of the JAX case: a missing kernel and an old ptxas."""

import pytest

from rules.scenes import fires, scenes, spares


def load(target="sm_80", version="7.0"):
    ptx = f".version {version}\n.target {target}\n.address_size 64\n.visible .entry fill() {{ ret; }}\n"
    return f"context(); module = c_void_p(); cuda.cuModuleLoadData(byref(module), {ptx!r})"


def get(name):
    return f"{load()}; cuda.cuModuleGetFunction(byref(c_void_p()), module, '{name}')"


test_module = scenes(
    fires("module.architecture", load("sm_87"), "87", "8.6", cc="8.6"),
    spares("module.architecture", load("sm_86"), cc="8.6", faults="cuModuleLoadData=218"),
    fires("module.ptx-version", load(version="9.1"), "9.1", "9.0"),
    spares("module.ptx-version", load(version="9.0"), faults="cuModuleLoadData=218"),
    fires("module.missing-symbol", get("_Z5shiftPf"), "no kernel named shift"),
    spares("module.missing-symbol", get("fill"), faults="cuModuleGetFunction=999"),
    fires("module.invalid", "context(); cuda.cuModuleLoad(byref(c_void_p()), 'gone.cubin')", "gone.cubin"),
    spares("module.invalid", load("sm_100")),
)


@pytest.mark.parametrize(("release", "is_blamed"), [("11.0", True), ("11.1", False)])
def test_a_ptxas_that_predates_the_gpu(job, release, is_blamed):
    ptxas = job.folder / "bin" / "ptxas"
    ptxas.parent.mkdir()
    ptxas.write_text(f"#!/bin/sh\ntouch ran\necho 'Cuda compilation tools, release {release}, V{release}.221'\n")
    ptxas.chmod(0o755)
    job.simulate(cc="8.6").python(f"from simgpu import *; {get('shift_right_logical_3')}", env={"PATH": ptxas.parent})
    summary = job.root_cause()["summary"]
    assert "shift_right_logical_3" in summary
    assert "80" in summary
    assert ("ptxas on PATH (11.0) predates" in summary) == is_blamed
    assert not (job.folder / "ran").exists()
