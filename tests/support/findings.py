"""Assertions on one finding of a report."""

from support.job import Json


def assert_names(finding: Json, rule: str, *words: object) -> None:
    """The finding is of this rule, and its summary has each of the words."""
    summary = finding["summary"]
    assert finding["rule"] == rule, summary
    assert [word for word in map(str, words) if word not in summary] == [], summary


def assert_finding(finding: Json, rule: str, grade: str, *words: object) -> None:
    assert_names(finding, rule, *words)
    assert finding["grade"] == grade, finding["summary"]


def detail_texts(finding: Json, label: str) -> list[str]:
    return [detail["text"] for detail in finding["details"] if detail["label"] == label]
