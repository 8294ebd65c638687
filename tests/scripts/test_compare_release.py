"""scripts/compare-release, on this build and on one that is changed a little."""

import pytest

from support.paths import BUILD, GPUSHIM, ROOT


def compare(job, new, only, status):
    script = ROOT / "scripts/compare-release"
    return job.run(script, GPUSHIM, new, "--only", only, env={"GPUSHIM_BUILD": BUILD}, shim=False, status=status).stdout


@pytest.mark.unsanitized
def test_a_build_agrees_with_itself_even_where_the_time_is_written(job):
    assert compare(job, GPUSHIM, r"^(pack -o -|replay --json) \S*bad_lda", 0) == "2 command lines compared, 0 differ\n"


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("change", "shown"), [("| sed s/63/65/", "65"), ("; exit 7", "+[status 7]"), ("; echo oops >&2", "+oops")]
)
def test_a_change_in_either_stream_or_the_status_is_shown(job, change, shown):
    changed = job.folder / "changed"
    changed.write_text(f'#!/bin/sh\n{GPUSHIM} "$@" {change}\n')
    changed.chmod(0o755)
    report = compare(job, changed, r"^explain \S*bad_lda", 1)
    assert shown in report.split("\n", 1)[1]
    assert report.endswith("1 command lines compared, 1 differ\n")
