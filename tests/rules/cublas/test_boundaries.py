"""Each boundary, with a simulated library that gives both of its rows the same outcome."""

import pytest

from measured import verdicts
from rules.cublas.boundaries import BOUNDARIES
from rules.cublas.cases import simulate
from support.findings import assert_finding
from support.job import Job


@pytest.fixture(scope="module")
def verdict_of(tmp_path_factory):
    """One job makes all the rows that are of one kind and for one machine."""
    judged = {}

    def look_up(boundary, row):
        if (id(boundary), row) not in judged:
            alike = [b for b in BOUNDARIES if b.machine == boundary.machine and type(b.bad) is type(row)]
            wanted = [(b, its_row) for b in alike for its_row in (b.bad, b.good)]
            job = simulate(Job(tmp_path_factory.mktemp("boundaries")), **boundary.machine)
            results = verdicts.judge(job, [(its_row, b.outcome) for b, its_row in wanted])
            judged.update({(id(b), its_row): v for (b, its_row), v in zip(wanted, results, strict=True)})
        return judged[id(boundary), row]

    return look_up


def each(mark):
    return pytest.mark.parametrize("boundary", [pytest.param(b, marks=mark(b.rule), id=b.rule) for b in BOUNDARIES])


@each(pytest.mark.fires)
def test_just_beyond_the_limit(verdict_of, boundary):
    findings = verdict_of(boundary, boundary.bad).findings
    assert findings
    assert_finding(findings[0], boundary.rule, boundary.grade, *boundary.words.split("|"))


@each(pytest.mark.spares)
def test_just_within_the_limit(verdict_of, boundary):
    verdict = verdict_of(boundary, boundary.good)
    assert boundary.rule not in verdict.rules()
    assert verdict.rules("proven") == []
