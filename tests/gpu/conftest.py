"""Lets the tests share one GPU, so that they can run side by side: `make test-gpu ARGS='-n 8 --dist loadgroup'`."""

import contextlib
import fcntl

import pytest

from support.paths import BUILD


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group(name): tests that one worker must run")


@pytest.fixture(scope="session")
def gpu_lock():
    @contextlib.contextmanager
    def hold(mode):
        with open(BUILD / "gpu.lock", "w") as lock:
            fcntl.flock(lock, mode)
            yield

    return hold


@pytest.fixture(autouse=True)
def share_of_the_gpu(gpu_lock):
    with gpu_lock(fcntl.LOCK_SH):
        yield
