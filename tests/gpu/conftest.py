"""Lets the tests share one GPU, so that they can run side by side: `make test-gpu ARGS='-n 8 --dist loadgroup'`."""

import fcntl

import pytest

from gpu import runs


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group(name): tests that one worker must run")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all of a file's tests of `ran`, or each would run the jobs again."""
    for test in items:
        for fixture in {"ran", "pinpointed"} & set(getattr(test, "fixturenames", ())):
            test.add_marker(pytest.mark.xdist_group(f"{test.path.stem}-{fixture}"))


@pytest.fixture(scope="module")
def ran(request):
    """`ran[name]` is the finished `Job`, for a test whose `name` parameter names a job."""
    return runs.run_selected(request)


@pytest.fixture(autouse=True)
def share_of_the_gpu():
    with runs.gpu_lock(fcntl.LOCK_SH):
        yield
