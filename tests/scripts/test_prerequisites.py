"""Plain `make` on a machine that lacks something."""

import pytest

from support.paths import ROOT

COMMAND = "sudo apt-get install -y gcc libc6-dev libzstd-dev libjansson-dev uthash-dev"


def make(job, *words, status):
    command = "make", "-j4", "-C", ROOT, f"BUILD={job.folder}/build", *words
    return job.run(*command, env={"MAKEFLAGS": None, "LC_ALL": "C"}, shim=False, status=status)


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("CPPFLAGS=-nostdinc", "zstd.h"),
        ("JANSSON_LIB=-l:libabsent.a", "libabsent.a"),
        ("CC=absent-cc", "absent-cc"),
    ],
)
def test_it_names_what_is_missing_and_one_command_and_compiles_nothing(job, setting, named):
    message = make(job, setting, status=2).stderr
    assert named in message
    assert message.count(COMMAND) == 1
    assert list(job.folder.rglob("*.o")) == []


def test_a_failed_check_is_made_again_and_then_passes(job):
    stamp = job.folder / "build/has-prerequisites"
    for _ in range(2):
        make(job, "ZSTD_LIB=-l:libabsent.a", stamp, status=2)
    assert make(job, stamp, status=0).stderr == ""
