"""The cuDNN rules against real cuDNN 9 on a real GPU. The stream is capturing, so no kernel runs."""

import fcntl

import pytest

from gpu import runs
from rules.cudnn import accuracy, verdicts
from rules.cudnn.boundaries import BOUNDARIES
from support import real
from support.job import Job

ROWS = [row for row in BOUNDARIES if 9 in row.majors and row.handle != "none"]


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("boundaries"))
    with runs.gpu_lock(fcntl.LOCK_SH):
        results = verdicts.judge(job, real.cudnn(9), [case for row in ROWS for case in (row.bad, row.good)], "capture")
    return list(zip(results[::2], results[1::2], strict=True))


@pytest.mark.parametrize("index", range(len(ROWS)), ids=[row.rule for row in ROWS])
def test_both_sides_of_a_limit(judged, index):
    bad, good = judged[index]
    ROWS[index].assert_fires(bad, 9)
    assert good.status == 0
    assert ROWS[index].rule not in good.rules


def test_seeded_execution_calls(job):
    score = accuracy.measure(job, real.cudnn(9), "execution", seed=1, count=200)
    assert score.explained >= 0.9 * score.failed > 50
    assert score.wrongly_proven == []
