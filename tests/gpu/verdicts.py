"""Holds a report against the true cause that a job of the folder `jobs` is marked with."""

from gpu.jobs import JOBS
from support.findings import assert_names


def assert_true_cause(name, finding):
    assert_names(finding, *JOBS[name].cause)
    assert finding["grade"] in ("proven", "likely")
