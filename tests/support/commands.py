"""What the decoder says of itself."""

import functools
import re
import subprocess

from support.job import RUNNER
from support.paths import GPUSHIM


def output_of(*words: str) -> str:
    return subprocess.run([*RUNNER, GPUSHIM, *words], capture_output=True, text=True, check=True).stdout


@functools.cache
def commands_and_options() -> dict[str, set[str]]:
    """Each command's long options, from its help."""
    names = re.findall(r"^  (\w+) ", output_of("--help"), re.MULTILINE)
    option = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
    return {name: set(option.findall(output_of(name, "--help"))) for name in names}
