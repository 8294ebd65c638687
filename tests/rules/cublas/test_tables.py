"""The rules against what real cuBLAS returned for the rows of tests/measured. Run with -s for the figures."""

import pytest

from measured import accuracy, rows, verdicts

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
