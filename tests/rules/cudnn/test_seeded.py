"""A quick run of the measurements in docs/accuracy-cudnn.md that need no GPU."""

import pytest

from rules.cudnn import accuracy
from support import real


@pytest.mark.parametrize("major", [8, 9])
@pytest.mark.parametrize(
    ("kind", "count", "least"), [("setters", 1200, 0.995), ("backend", 400, 0.95), ("arguments", 200, 0.75)]
)
def test_failures_are_proven_and_calls_that_pass_never_are(job, major, kind, count, least):
    score = accuracy.measure(job, real.cudnn(major), kind, seed=major, count=count)
    assert min(score.failed, score.passed) > count / 10
    assert score.proven >= least * score.failed
    assert score.wrongly_proven == []
