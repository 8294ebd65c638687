"""scripts/setup, on groups that install nothing real."""

import shutil

import pytest

from support.paths import ROOT

GROUPS = """
fill() { mkdir "$1" && echo "$2" >>"$1/../runs" && [[ $2 != broken ]]; }
download good fill "${VERSION:-one}"
download bad fill broken
download spare fill unwanted
unless spare true
conda language anything
package tool some-tool has_command no-such-tool
needs all good spare
"""


@pytest.fixture
def setup(job):
    """Runs a copy of the script that knows only GROUPS, and finds neither apt nor micromamba."""
    (job.folder / "scripts/setup.d").mkdir(parents=True)
    (job.folder / "scripts/setup.d/groups.sh").write_text(GROUPS)
    script = shutil.copy(ROOT / "scripts/setup", job.folder / "scripts")
    (job.folder / "bin").mkdir()
    for tool in "bash", "cat", "dirname", "flock", "mkdir", "realpath", "rm", "sort", "tail", "xargs", "echo":
        (job.folder / "bin" / tool).symlink_to(shutil.which(tool))
    job.env |= {"PATH": str(job.folder / "bin")}
    return lambda *arguments, **options: job.run(script, *arguments, shim=False, **options)


def test_a_download_runs_once_for_each_version(job, setup):
    assert "good" in setup("--check", "all", status=1).stderr
    setup("all")
    assert setup("all").stdout == ""
    setup("--check", "all")
    setup("all", env={"VERSION": "two"})
    assert (job.folder / ".deps/runs").read_text().split() == ["one", "two"]


def test_a_failed_download_does_not_count_and_does_not_stop_the_others(setup):
    assert "could not install bad" in setup("bad", "good", status=1).stderr
    setup("--check", "bad", status=1)
    setup("--check", "good")


def test_without_micromamba_it_says_what_will_be_skipped(setup):
    message = setup("language").stderr
    assert "micromamba" in message
    assert "language" in message


def test_without_apt_it_names_the_packages(setup):
    assert "some-tool" in setup("tool", status=1).stderr


def test_an_unknown_group_gets_the_list_of_groups(setup):
    assert "all bad good" in setup("god", status=2).stderr
