"""Runs cases under the shim, and pairs the library's status for each with what `gpushim check` says of it."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from rules.cudnn import caller
from support import sim

STATUSES = {
    8: {"SUCCESS": 0, "BAD_PARAM": 3, "INTERNAL_ERROR": 4, "INVALID_VALUE": 5, "NOT_SUPPORTED": 9},
    9: {"SUCCESS": 0, "BAD_PARAM": 2000, "NOT_SUPPORTED": 3000, "INTERNAL_ERROR": 4000, "INVALID_VALUE": 2001},
}
SIMULATED_VERSIONS = {8: "8.9.7", 9: "9.19.0"}
REFUSED = {"status": "NOT_SUPPORTED"}
WARNED = {"status": "SUCCESS", "grade": "warning"}


@dataclass
class Verdict:
    case: dict
    status: int | str  # or "crash", or "missing" for a function that the library lacks
    findings: list = field(default_factory=list)

    @property
    def failed(self):
        return self.status not in (0, "missing")

    @property
    def rules(self):
        return [finding["rule"] for finding in self.findings]

    def has(self, *grades):
        return any(finding["grade"] in grades for finding in self.findings)


def run(job, library, cases, handle="none"):
    """Returns each case's status. caller.py lists the kinds of `handle`."""
    result = job.run(sys.executable, caller.__file__, library, handle, stdin=json.dumps(cases), timeout=600)
    statuses = [int(word) if word.isdigit() else word for word in result.stdout.split()]
    assert len(statuses) == len(cases), result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return statuses


def judge(job, library, cases, handle="none"):
    job.env["GPUSHIM_SIZE"] = "8M"
    verdicts = [Verdict(*pair) for pair in zip(cases, run(job, library, cases, handle), strict=True)]
    current = {}
    for line in job.check():
        if line["function"] == caller.MARKER and line["args"]["convDesc"] == "0x0":
            index = line["args"]["groupCount"] - caller.FIRST_MARK
            if 0 <= index < len(verdicts):
                current[line["pid"]] = verdicts[index]
                continue
        verdict = current.get(line["pid"])
        status = "crash" if line["status"] is None else line["status"]
        if verdict and (line["function"], status, line["depth"]) == (verdict.case["function"], verdict.status, 0):
            verdict.findings = line["findings"]
    return verdicts


def simulate(job, major=9, version=None, **settings):
    """Puts the job on a simulated machine, and returns the path of its cuDNN."""
    folder = sim.folder(cudnn=version or SIMULATED_VERSIONS[major])
    job.simulate(folder, **settings)
    return Path(folder, f"libcudnn.so.{major}")


def judge_forced(job, major, cases_and_statuses):
    """Judges cases on a simulated cuDNN that returns the given status for each."""
    cases = [case | {"inject": status} for case, status in cases_and_statuses]
    return judge(job, simulate(job, major), cases, "device")


@dataclass
class Boundary:
    """A call that breaks a rule, and the nearest one that does not."""

    rule: str
    bad: dict
    good: dict
    says: str  # in the summary or the fix
    status: str = "BAD_PARAM"  # or "crash"
    grade: str = "proven"
    majors: tuple = (8, 9)

    def status_in(self, major):
        return STATUSES[major].get(self.status, self.status)

    def assert_fires(self, verdict):
        assert verdict.findings, verdict
        first = verdict.findings[0]
        assert (first["rule"], first["grade"]) == (self.rule, self.grade), first["summary"]
        assert self.says in f"{first['summary']} {first['fix']}"


def of(rule, *rows):
    """Each row is (bad, good, says), and perhaps a dict of further fields."""
    return [Boundary(f"cudnn.{rule}", *row[:3], **(row[3] if len(row) > 3 else {})) for row in rows]


def rows(boundaries, marker=None, majors=(8, 9)):
    """Parameters (major, index), each marked with its rule."""
    return [
        pytest.param(major, i, id=f"{major}-{row.rule}-{i}", marks=[marker(row.rule)] if marker else [])
        for major in majors
        for i, row in enumerate(boundaries)
        if major in row.majors
    ]
