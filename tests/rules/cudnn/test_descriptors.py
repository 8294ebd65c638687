"""The rules on descriptors, at their boundaries on real cuDNN 8 and 9. These calls need no GPU."""

import pytest

from rules.cudnn import setter_boundaries
from rules.cudnn.verdicts import rows

BOUNDARIES = setter_boundaries.BOUNDARIES


@pytest.mark.parametrize(("major", "index"), rows(BOUNDARIES, pytest.mark.fires))
def test_real_cudnn_refuses_the_call_and_the_rule_says_why(judged, major, index):
    verdict = judged("real", "bad", major)[index]
    assert verdict.status == BOUNDARIES[index].status_in(major)
    BOUNDARIES[index].assert_fires(verdict)


@pytest.mark.parametrize(("major", "index"), rows(BOUNDARIES, pytest.mark.spares))
def test_the_nearest_legal_call_passes_and_is_not_blamed_when_made_to_fail(judged, major, index):
    assert judged("real", "good", major)[index].status == 0
    forced = judged("forced", "good", major)[index]
    assert forced.status == BOUNDARIES[index].status_in(major)
    assert BOUNDARIES[index].rule not in forced.rules
    assert not forced.has("proven")
