"""What the decoder says of itself."""

import functools
import re
import subprocess

from support.paths import GPUSHIM


def _help(*words: str) -> str:
    return subprocess.run([GPUSHIM, *words, "--help"], capture_output=True, text=True, check=True).stdout


@functools.cache
def commands_and_options() -> dict[str, set[str]]:
    """Each command's long options, from its help."""
    names = re.findall(r"^  (\w+) ", _help(), re.MULTILINE)
    return {name: set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", _help(name), re.MULTILINE)) for name in names}
