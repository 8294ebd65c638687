"""Lets the tests share one GPU, so that they can run side by side: `make test-gpu ARGS='-n 8 --dist loadgroup'`."""

import fcntl

import pytest

from gpu import runs

# One worker takes all the tests of a fixture that runs jobs, or each worker would run those jobs again.
GROUPS = {"ran": "jobs", "ran_at_all": "jobs", "pinpointed": "pinpoint", "judged": "cudnn", "scenes": "no_gpu"}


def pytest_configure(config):
    config.addinivalue_line("markers", "xdist_group(name): tests that one worker must run")
    config.addinivalue_line("markers", "whole_gpu: a test that must not run beside another")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for test in items:
        for group in {GROUPS[fixture] for fixture in getattr(test, "fixturenames", ()) if fixture in GROUPS}:
            test.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="module")
def ran(request):
    """`ran[name]` is the finished `Job`, for a test whose `name` parameter names a job."""
    return runs.run_selected(request)


@pytest.fixture(autouse=True)
def share_of_the_gpu(request):
    with runs.gpu_lock(fcntl.LOCK_EX if request.node.get_closest_marker("whole_gpu") else fcntl.LOCK_SH):
        yield
