"""Each rule on both sides of its limit, on real cuDNN 8 and 9 as far as they go without a GPU.

Where the status needs a GPU, a simulated cuDNN returns it here, and tests/gpu/test_cudnn_rules.py asks the real one.
"""

import functools

import pytest

from rules.cudnn import verdicts
from rules.cudnn.boundaries import BOUNDARIES
from support import real
from support.job import Job


def each_row(marker):
    return pytest.mark.parametrize(
        ("major", "index"),
        [
            pytest.param(major, i, id=f"{major}-{row.rule}-{i}", marks=marker(row.rule))
            for i, row in enumerate(BOUNDARIES)
            for major in row.majors
        ],
    )


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """judged(side, major, handle)[i] is the verdict on the "bad" or "good" side of BOUNDARIES[i].

    With the handle "forced", a simulated cuDNN gives either side the status of the bad one.
    """

    @functools.cache
    def judge(side, major, handle):
        job = Job(tmp_path_factory.mktemp("boundaries"))
        rows = {i: row for i, row in enumerate(BOUNDARIES) if major in row.majors and handle in ("forced", row.handle)}
        if handle == "forced":
            forced = [(getattr(row, side), row.status_in(major)) for row in rows.values()]
            results = verdicts.judge_forced(job, major, forced)
        else:
            results = verdicts.judge(job, real.cudnn(major), [getattr(row, side) for row in rows.values()], handle)
        return dict(zip(rows, results, strict=True))

    return judge


@each_row(pytest.mark.fires)
def test_the_rule_says_why_the_call_got_its_status(judged, major, index):
    row = BOUNDARIES[index]
    row.assert_fires(judged("bad", major, "forced" if row.handle == "capture" else row.handle)[index], major)


@each_row(pytest.mark.spares)
def test_the_nearest_legal_call_is_not_blamed_even_when_made_to_fail(judged, major, index):
    row = BOUNDARIES[index]
    if row.handle == "none":
        assert judged("good", major, "none")[index].status == 0
    forced = judged("good", major, "forced")[index]
    assert forced.status == row.status_in(major)
    assert row.rule not in forced.rules
    assert not forced.has("proven")
