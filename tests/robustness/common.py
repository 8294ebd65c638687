"""What the robustness tests share."""

from support import build, sim
from support.paths import TESTS

PROGRAMS = TESTS / "robustness" / "programs"
LOUD = {"GPUSHIM_QUIET": None}


def program(name, *flags):
    """A program of this folder, linked to the simulated libraries."""
    return build.program(PROGRAMS / name, *flags, *sim.link())


def losses(job, *paths):
    """The loss counters of the one process that are not zero."""
    [process] = job.explain(*paths)["processes"]
    return {key: count for key, count in process["losses"].items() if count}


def failed(calls):
    return [call["function"] for call in calls if call["status"]]
