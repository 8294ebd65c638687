"""What the replay tests share."""

import re
import textwrap

from support import real, sim
from support.paths import TESTS

PYTHON_PATH = f"{TESTS}:{sim.SOURCES}"
OVERSIZED = "cudnn.cudnnSetTensorNdDescriptorEx(new(cudnn.cudnnCreateTensorDescriptor), 0, 2, 4, [524288, 4096, 1, 1])"


def record(job, code, **options):
    """Runs Python lines under the shim, with simgpu and replay.calls imported."""
    imports = "import sys\nfrom simgpu import *\nfrom replay.calls import *\n"
    job.env["PYTHONPATH"] = PYTHON_PATH
    return job.python(imports + textwrap.dedent(code), **options)


def on_real_cudnn(job, major=9):
    job.env["LD_LIBRARY_PATH"] = str(real.cudnn(major).parent)
    return job


def outcome_of(job, code, *arguments, **options):
    """Records one failing call, and replays it."""
    record(job, code)
    [outcome] = job.replay(*arguments, **options)
    return outcome


def fix_of(job, code):
    outcome = outcome_of(job, code)
    assert outcome["reproduced"] is True, outcome
    assert outcome["fix"], outcome["summary"]
    return outcome["fix"]


def build_reproducer(job, *arguments, flags=""):
    """Writes repro.c, and builds it with the line in its first comment, made strict. Returns its text."""
    source = job.gpushim("repro", *arguments).stdout
    (job.folder / "repro.c").write_text(source)
    [line] = re.findall(r"^ \* +(cc .*)$", source.split("*/")[0], re.MULTILINE)
    job.run("sh", "-c", f"{line.replace('cc ', f'cc {flags} ', 1)} -Wall -Wextra -Werror", shim=False)
    return source
