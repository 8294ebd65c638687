"""The rules against what real cuBLAS returned for the rows of tests/measured. Run with -s for the figures."""

import pytest

from measured import accuracy, rows, verdicts
from measured.generate import GENERATORS
from support import real

each_table = pytest.mark.parametrize("name", rows.table_names())


@each_table
def test_failures_are_explained(sim_job, name):
    failures = [(row, outcome) for row, outcome in rows.load(name) if outcome.failed]
    coverage = accuracy.Coverage.of(verdicts.judge(sim_job, failures))
    print(f"\n{name}: {coverage}")
    assert coverage.failures == len(failures)
    assert coverage.rate >= accuracy.LEAST_EXPLAINED, str(coverage)


@each_table
def test_no_legal_call_is_proven_wrong(sim_job, name):
    assert accuracy.wrongly_proven(sim_job, rows.load(name))[:3] == []


def test_that_check_notices_a_proven_finding(sim_job):
    said_to_pass = [(rows.Gemm(lda=31), rows.Outcome()), (rows.Gemm(), rows.Outcome())]
    assert [verdict.row.lda for verdict in accuracy.wrongly_proven(sim_job, said_to_pass)] == [31]


@pytest.mark.parametrize("major", [11, 12])
def test_what_an_older_real_library_calls_invalid_is_explained(job, major):
    job.env["LD_LIBRARY_PATH"] = str(real.cublas_lt(major).parent)
    queries = [(row, outcome) for row, outcome in rows.load("lt-attributes") if "algo=0" not in row.changes]
    judged = verdicts.judge(job, queries, forced=False, gpu=False)
    coverage = accuracy.Coverage.of([verdict for verdict in judged if verdict.outcome.status == accuracy.INVALID_VALUE])
    print(f"\ncuBLASLt {major}: {coverage}")
    assert coverage.failures > len(queries) / 10
    assert coverage.rate >= accuracy.LEAST_EXPLAINED, str(coverage)


@pytest.mark.parametrize("name", GENERATORS)
def test_a_seed_gives_the_same_rows_and_they_can_be_made(sim_job, name):
    made = list(GENERATORS[name](1, 150))
    assert made == list(GENERATORS[name](1, 150)) != list(GENERATORS[name](2, 150))
    assert [row for row, _ in verdicts.run(sim_job, [(row, rows.Outcome()) for row in made])] == made
