"""cuFFT's and cuSOLVER's limits, on the trace that boundaries.py left on a real GPU."""

import pytest

from rules.maths.verdicts import FFT_RULES, assert_boundaries
from support.fixtures import real_traces


@pytest.mark.fires(*FFT_RULES, "cusolver.too-large")
@pytest.mark.spares(*FFT_RULES, "cusolver.too-large")
def test_both_sides_of_each_limit(job):
    assert_boundaries(job, real_traces()["stack/maths_boundaries"])
