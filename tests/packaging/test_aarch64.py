"""The cross build. `make test-aarch64` also runs the tests left out here, which decode millions of calls."""

import re
import shutil

import pytest

from support import real


def test_the_route_and_ring_tests_pass_under_qemu(make):
    if not real.downloaded("arm64", "usr") or not shutil.which("qemu-aarch64"):
        pytest.skip("the aarch64 tools are not installed: run scripts/setup arm64 emulator")
    quick = "ARGS=-k 'not (ring_overwrites or full_ring or million)'"
    output = make("test-aarch64", quick, lock="aarch64", GPUSHIM_TEST_KILLS="2")
    assert int(re.search(r"(\d+) passed, 0 failed", output)[1]) >= 25
