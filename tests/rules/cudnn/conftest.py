import functools

import pytest

from rules.cudnn import verdicts
from support import real
from support.job import Job


@pytest.fixture(scope="module")
def judged(request, tmp_path_factory):
    """judged(library, side, major)[i] is the verdict on one side, "bad" or "good", of the module's BOUNDARIES[i].

    The library is "real", or "forced": a simulated one that gives both sides the status of the bad one.
    """

    @functools.cache
    def judge(library, side, major):
        job = Job(tmp_path_factory.mktemp("boundaries"))
        chosen = {i: row for i, row in enumerate(request.module.BOUNDARIES) if major in row.majors}
        cases = [getattr(row, side) for row in chosen.values()]
        if library == "real":
            results = verdicts.judge(job, real.cudnn(major), cases)
        else:
            statuses = [row.status_in(major) for row in chosen.values()]
            results = verdicts.judge_forced(job, major, zip(cases, statuses, strict=True))
        for trace in job.traces():
            trace.unlink()
        return dict(zip(chosen, results, strict=True))

    return judge
