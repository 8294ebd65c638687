"""Fixtures for all tests, the cmocka programs as pytest items, and the closing line."""

import ctypes
import resource
import signal
import subprocess
from pathlib import Path

import pytest

# Without this, an assertion that fails in a helper does not show its values.
pytest.register_assert_rewrite("support")
pytest.register_assert_rewrite(*(f"{path.parent.name}.common" for path in Path(__file__).parent.glob("*/common.py")))

from support import real  # noqa: E402
from support.job import RUNNER, Job  # noqa: E402
from support.paths import BUILD, LIVE_FOLDER, ROOT, TESTS  # noqa: E402


@pytest.fixture
def job(tmp_path):
    """A `Job` in a temporary folder."""
    made = Job(tmp_path)
    yield made
    made.close()


@pytest.fixture
def sim_job(job):
    """A `Job` on the default simulated machine."""
    return job.simulate()


class UnitProgram(pytest.Item):
    def runtest(self):
        program = BUILD / "tests" / "unit" / self.name
        if not program.exists():
            pytest.fail(f"{program} is not built: run `make unit-programs`", pytrace=False)
        result = subprocess.run(
            [*RUNNER, program], cwd=ROOT, capture_output=True, text=True, errors="replace", timeout=300, check=False
        )
        if result.returncode != 0:
            pytest.fail(f"{program} ended with {result.returncode}\n{result.stdout}{result.stderr}", pytrace=False)

    def reportinfo(self):
        return self.path, None, self.name


class UnitSource(pytest.File):
    def collect(self):
        yield UnitProgram.from_parent(self, name=self.path.stem)


def pytest_collect_file(parent, file_path):
    if file_path.parent == TESTS / "unit" and file_path.match("test_*.c"):
        return UnitSource.from_parent(parent, path=file_path)
    return None


# Workers take whole files in turn. If these came last, one worker would still be busy long after the others.
SLOWEST_FILES = """
    robustness/test_sanitizers packaging/test_dist packaging/test_aarch64 shim/test_ring robustness/test_limits
    scripts/test_tables launchers/test_slurm launchers/test_one_job commands/test_documents shim/test_real_programs
    rules/cudnn/test_seeded rules/cublas/test_tables rules/process/test_hangs shim/test_quick_entries
    storage/test_copies storage/test_file_systems shim/test_fatal_signals robustness/test_disk packaging/test_install
"""


def pytest_collection_modifyitems(items):
    places = {TESTS / f"{name}.py": place for place, name in enumerate(SLOWEST_FILES.split())}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def use_own_live_folder():
    """Any job takes in the traces of killed ones, so workers sharing that folder would change each other's files."""
    libc, new_mounts, all_private = ctypes.CDLL(None), 0x20000, ctypes.c_ulong(0x44000)
    LIVE_FOLDER.mkdir(mode=0o700, exist_ok=True)
    if libc.unshare(new_mounts) == 0 and libc.mount(None, b"/", None, all_private, None) == 0:
        libc.mount(b"none", bytes(LIVE_FOLDER), b"tmpfs", ctypes.c_ulong(0), b"mode=700")


def pytest_configure():
    use_own_live_folder()
    # A shell ignores SIGINT in a background command, and the tests' jobs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Many tests crash a job on purpose.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)

    skipped = count("skipped", "xfailed")
    line = f"{count('passed')} passed, {count('failed', 'error')} failed"
    reporter.write_line(f"{line}, {skipped} skipped" if skipped else line)


@pytest.fixture
def torch_python():
    for python in real.downloaded("torch", "bin/python"):
        return python
    return pytest.skip("PyTorch is not installed: run scripts/setup torch")
