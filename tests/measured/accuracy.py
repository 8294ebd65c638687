"""The two measures of the cuBLAS rules: failures that they explain, and legal calls that they blame."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from measured import verdicts
from measured.rows import Matmul, Outcome, Row
from measured.verdicts import Verdict
from support.job import Job

Table = list[tuple[Row, Outcome]]

INVALID_VALUE, NOT_SUPPORTED = 7, 15
LEAST_EXPLAINED = 0.98


@dataclass(frozen=True)
class Coverage:
    calls: int
    proven: int
    likely: int
    missed: list[Verdict]

    @classmethod
    def of(cls, judged: list[Verdict]) -> "Coverage":
        """Only the cuBLAS rules count, and each failure by its strongest finding."""
        failed = [verdict for verdict in judged if verdict.outcome.failed]
        grades = [_strongest(verdict) for verdict in failed]
        missed = [verdict for verdict, grade in zip(failed, grades, strict=True) if grade not in ("proven", "likely")]
        return cls(len(judged), grades.count("proven"), grades.count("likely"), missed)

    @property
    def failures(self) -> int:
        return self.proven + self.likely + len(self.missed)

    @property
    def rate(self) -> float:
        return 1 - len(self.missed) / self.failures

    def __str__(self) -> str:
        counts = f"{self.calls} calls, {self.failures} failed: {self.proven} proven, {self.likely} likely"
        examples = "".join(f"\n  missed {verdict.row} {verdict.outcome}" for verdict in self.missed[:5])
        return f"{counts}, {self.rate:.2%} explained{examples}"


def _strongest(verdict: Verdict) -> str | None:
    first = verdict.findings[0] if verdict.findings else None
    return first["grade"] if first and first["rule"].startswith("cublas.") else None


def _ways_to_fail(row: Row, outcome: Outcome) -> Iterator[Outcome]:
    """Each call that the row made, with each of the statuses that blame arguments."""
    for status in (INVALID_VALUE, NOT_SUPPORTED):
        yield Outcome(status)
        if isinstance(row, Matmul) and outcome.matmul_status is not None:
            yield Outcome(0, 1, status)


def made_to_fail(table: Table) -> Table:
    """The rows that passed, each with every way of failing."""
    legal = ((row, outcome) for row, outcome in table if not outcome.failed)
    return list(itertools.chain.from_iterable(((row, way) for way in _ways_to_fail(row, o)) for row, o in legal))


def wrongly_proven(simulated: Job, table: Table) -> list[Verdict]:
    """The rows that passed on the real library, and yet get a proven finding when a simulated one fails them."""
    return [verdict for verdict in verdicts.judge(simulated, made_to_fail(table)) if verdict.rules("proven")]
