"""A recorded setter, GEMM and context creation each fail again in replay."""

import pytest

from shim.common import BF16_GEMM, CONTEXTS, TOO_LARGE, steps
from support import real
from support.paths import BUILD, DEPS, ROOT


@pytest.mark.parametrize(("major", "status"), [(8, 9), (9, 3000)])
def test_the_oversized_tensor_fails_again_in_replay(job, major, status):
    job.run(steps(major), TOO_LARGE)
    [outcome] = job.replay("--lib-dir", str(real.cudnn(major).parent))
    assert (outcome["reproduced"], outcome["status"]) == (True, status)


def test_the_bf16_gemm_fails_again_in_replay(job):
    job.simulate(cc="5.2").python(BF16_GEMM)
    [outcome] = job.replay()
    assert (outcome["reproduced"], outcome["status"]) == (True, 15)


def test_with_no_gpu_replay_says_why_it_could_not_run_the_gemm(job):
    job.simulate(cc="5.2").python(BF16_GEMM)
    [outcome] = job.replay(env={"SIM_DEVICES": 0})
    assert outcome["reproduced"] is None
    assert outcome["reason"]


def test_the_refused_context_fails_again_in_replay(job):
    job.simulate(compute_mode=3, holders="4242:julia:300").python(CONTEXTS, 0)
    [outcome] = job.replay()
    assert (outcome["reproduced"], outcome["status"]) == (True, 46)


def test_the_demo_explains_and_replays(job):
    real.cudnn(9)
    output = job.run(ROOT / "scripts/demo", BUILD, shim=False, env={"GPUSHIM_DEPS": DEPS}).stdout
    explanation, replay = output.split("$ gpushim explain")[1].split("$ gpushim replay")
    assert "cudnn.tensor.span" in explanation
    assert "fails again" in replay
