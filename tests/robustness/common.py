"""What the robustness tests share."""

import functools
import re

from support import sim
from support.commands import commands_and_options, output_of
from support.paths import TESTS

PROGRAMS = TESTS / "robustness" / "programs"
LOUD = {"GPUSHIM_QUIET": None}


def program(name, *flags):
    """A program of this folder, linked to the simulated libraries."""
    return sim.program(PROGRAMS / name, *flags)


def failed(calls):
    return [call["function"] for call in calls if call["status"]]


@functools.cache
def readers():
    """Each command that takes traces, as words: plain, and with each of its options that chooses what it prints.

    They come from the help, so a new command or format is covered at once.
    """
    found = []
    for command in commands_and_options():
        text = output_of(command, "--help")
        if command != "clean" and re.search("PATH|GOOD BAD", text.splitlines()[0]):
            options = re.findall(r"^  (?:-\w, )?(--all|--json|--markdown) ", text, re.MULTILINE)
            found += [(command,), *((command, option) for option in options)]
    return found


def read_with(job, words, path, **options):
    """Runs one of `readers()`, which must end by itself with 0, 1 or 2."""
    result = job.gpushim(*words, *[path] * (2 if words[0] == "diff" else 1), status=None, **options)
    assert result.returncode in (0, 1, 2), f"{words} ended with {result.returncode}\n{result.stderr}"
    return result
