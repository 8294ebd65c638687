"""A call that breaks a rule, with the nearest one that does not."""

from dataclasses import dataclass

from rules.cudnn import verdicts

REFUSED = {"status": "NOT_SUPPORTED"}
WARNED = {"status": "SUCCESS", "grade": "warning"}
LIKELY = {"grade": "likely"}
ONLY_8, ONLY_9 = {"majors": (8,)}, {"majors": (9,)}
ON_GPU = {"handle": "capture", "majors": (9,)}


@dataclass
class Boundary:
    rule: str
    bad: dict
    good: dict
    says: str  # in the summary or the fix
    status: str = "BAD_PARAM"  # a key of verdicts.STATUSES
    grade: str = "proven"
    majors: tuple = (8, 9)
    handle: str = "none"  # the least with which the real library gives that status; see caller.py

    def status_in(self, major):
        return verdicts.status_in(major, self.status)

    def assert_fires(self, verdict, major):
        # Some releases of cuDNN 9 give a launch that failed the status of its category alone.
        vaguer = 5000 if self.status == "EXECUTION_FAILED" else None
        assert verdict.status in (self.status_in(major), vaguer), verdict.status
        assert verdict.findings, verdict
        first = verdict.findings[0]
        assert (first["rule"], first["grade"]) == (self.rule, self.grade), first["summary"]
        assert self.says in f"{first['summary']} {first['fix']}", first["summary"]


def of(rule, *rows, **common):
    """Each row is (bad, good, says), and perhaps a dict of further fields."""
    return [Boundary(f"cudnn.{rule}", *row[:3], **common | (row[3] if len(row) > 3 else {})) for row in rows]
