"""Holds the rules against a trace of boundaries.py, which a real GPU wrote."""

import collections

FFT_RULES = [f"cufft.{name}" for name in ("empty", "layout", "type", "half-size", "too-large")]


def assert_boundaries(job, trace):
    """Each rule explains some failure, and nothing is proven of a call that passed."""
    calls = [call for call in job.check(trace) if call["function"].startswith(("cufft", "cusolver"))]
    assert [call for call in calls if call["status"] == 0 and call["findings"][0]["grade"] == "proven"] == []
    rules = collections.Counter(call["findings"][0]["rule"] for call in calls if call["status"])
    assert {*FFT_RULES, "cusolver.too-large"} <= set(rules)
    passed = [call for call in job.dump(trace) if "Plan" in call["function"] and call["status"] == 0]
    assert len(passed) > 30
