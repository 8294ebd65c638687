"""Jobs for a real GPU that know nothing of gpushim. Every file of this folder is searched for them.

ok_*      is healthy
bad_*     fails. Its docstring gives the true cause, and `@cause` what the report must say.
silent_*  fails where gpushim cannot see
seeded_*  prints numbers that must be the same on every run

A job imports its framework itself, so that the list can be read on any machine.
"""

import importlib
import pkgutil

KINDS = ("ok_", "bad_", "silent_", "seeded_")


def _find_jobs():
    found = {}
    for file in pkgutil.iter_modules(__path__):
        for name, job in vars(importlib.import_module(f".{file.name}", __name__)).items():
            if name.startswith(KINDS):
                assert found.setdefault(name, job) is job, f"two jobs are called {name}"
    return found


JOBS = _find_jobs()


def with_faults():
    return [name for name, job in JOBS.items() if hasattr(job, "fault")]


def named(prefix):
    return [name for name in JOBS if name.startswith(prefix)]
