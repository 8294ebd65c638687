"""The comparison of ranks, on the simulated NCCL. tests/fixtures has the same on the real one."""

import textwrap

import pytest

from support import sim
from support.findings import assert_finding, detail_texts
from support.job import PYTHON, wait_until

PRELUDE = """\
import os, signal, sys, time
from simgpu import *
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
def pause(): print(flush=True); sys.stdin.readline()
def wait_in_vain():
    context(); time.sleep(3.1); inject("cuCtxSynchronize=abort"); cuda.cuCtxSynchronize()
"""
JOINED = "world = communicator(rank, size); all_reduce(world)\n"


class Ranks:
    def __init__(self, job, code, size):
        self.job, self.size = job.simulate(sim.folder(nccl="2.28.9")), size
        self.script = job.script(PRELUDE + textwrap.dedent(code))

    def start(self, rank, **variables):
        launcher = {"RANK": rank, "WORLD_SIZE": self.size, "TORCHELASTIC_RUN_ID": "run"}
        return self.job.start(PYTHON, self.script, env=launcher | variables)

    def start_until_pause(self, rank, **variables):
        process = self.start(rank, **variables)
        assert process.stdout.readline() == "\n", process.stderr.read()
        return process

    def run(self, *ranks, **variables):
        for process in [self.start(rank, **variables) for rank in ranks or range(self.size)]:
            assert "Traceback" not in process.communicate(timeout=120)[1]
        return self.job


def details(finding):
    return "\n".join(f"{detail['label']} {detail['text']}" for detail in finding["details"])


@pytest.mark.fires("nccl.mismatch")
@pytest.mark.parametrize(
    ("odd", "usual", "words"),
    [
        ("broadcast(world)", "all_reduce(world)", ["ncclBroadcast", "ncclAllReduce"]),
        ("all_reduce(world, count=5)", "all_reduce(world)", [" 5 float32", "1,024"]),
        ("all_reduce(world, data_type=6)", "all_reduce(world)", ["float16", "float32"]),
        ("all_reduce(world, reduction=2)", "all_reduce(world)", ["max"]),
        ("broadcast(world, root=1)", "broadcast(world)", ["1", "0"]),
    ],
)
def test_the_rank_that_differs_is_named_with_its_line(job, odd, usual, words):
    finding = Ranks(job, f"{JOINED}if rank == 1:\n {odd}\nelse:\n {usual}", 3).run().root_cause()
    assert_finding(finding, "nccl.mismatch", "proven", "collective 2", "on rank 1", *words)
    assert (finding["rank"], finding["at"]["line"]) == (1, PRELUDE.count("\n") + 3)


BRANCHES = """
    world = communicator(rank, size); context(); work = kernel("work"); count = 8
    if rank == 0: launch(work)  # before the loop, so it is no lead
    for step in range(3):
        launch(work)
        if step == 1 and rank in {ranks}:
            launch(work)
        all_reduce(world, count=count + (step == 2 and rank))
"""


@pytest.mark.parametrize(("ranks", "named"), [([0], ["0"]), ([1], ["1"]), ([0, 1], []), ([], [])])
def test_ranks_that_differ_on_one_line_are_shown_the_branch_that_one_of_them_took(job, ranks, named):
    finding = Ranks(job, BRANCHES.format(ranks=ranks), 2).run().root_cause()
    line = PRELUDE.count("\n") + 7
    branches = detail_texts(finding, "branch")
    assert [text.split(" in ")[0] for text in branches] == [
        f"rank {rank} made GPU calls at job.py:{line}" for rank in named
    ]


def test_two_collectives_in_another_order(job):
    code = f"{JOINED}for step in (all_reduce, broadcast)[:: -1 if rank == 2 else 1]: step(world)"
    finding = Ranks(job, code, 3).run().root_cause()
    assert_finding(finding, "nccl.mismatch", "proven", "on rank 2")
    assert "another order" in details(finding)


def test_a_difference_is_found_long_after_the_ring_has_lost_it(job):
    code = f"{JOINED}for n in range(150_000): all_reduce(world, count=hash((n, n)) % 2**60 + (n == 9 and rank == 1))"
    Ranks(job, code, 2).run(GPUSHIM_SIZE="4M")
    report = job.explain()
    assert all(process["losses"]["overwritten_calls"] for process in report["processes"])
    assert_finding(report["findings"][0], "nccl.mismatch", "proven", "somewhere before")


def test_the_halves_of_a_split_are_compared_apart(job):
    code = JOINED + textwrap.dedent("""
        half = c_void_p()
        nccl.ncclCommSplit(world, rank // 2, rank % 2, byref(half), None)
        all_reduce(half, count=8 if rank < 2 else 16 * rank)
    """)
    assert_finding(Ranks(job, code, 4).run().root_cause(), "nccl.mismatch", "proven", "of 2 ranks", "rank 2", "rank 3")


def test_a_transfer_that_is_received_with_another_size(job):
    finding = Ranks(job, f"{JOINED}receive(world, 0, count=9) if rank else send(world, 1)", 2).run().root_cause()
    assert_finding(finding, "nccl.mismatch", "proven", "from rank 0 to rank 1")


@pytest.mark.spares(*(f"nccl.{name}" for name in ("mismatch", "membership", "versions", "order", "unformed")))
def test_ranks_that_agree_have_no_finding(job):
    code = JOINED + textwrap.dedent("""
        for _ in range(100):
            nccl.ncclGroupStart()
            send(world, (rank + 1) % size, count=rank + 1)
            receive(world, (rank - 1) % size, count=(rank - 1) % size + 1)
            nccl.ncclGroupEnd()
            broadcast(world)
        nccl.ncclCommDestroy(world)
        all_reduce(communicator(rank, size, "second"), count=3)
    """)
    assert Ranks(job, code, 3).run().explain()["findings"] == []


@pytest.mark.spares("nccl.absent", "nccl.rank-ended", "nccl.unseen")
def test_ranks_that_were_killed_one_collective_apart_are_not_blamed(job):
    code = f"{JOINED}context()\nif rank: all_reduce(world)\nos.kill(os.getpid(), signal.SIGKILL)"
    ranks = Ranks(job, code, 3)
    ranks.run(1)
    ranks.run(0)
    assert [finding["rule"] for finding in job.explain()["findings"] if "nccl" in finding["rule"]] == []


@pytest.mark.fires("nccl.absent")
def test_the_rank_that_never_came_is_named_while_it_lives_and_after_it_is_killed(job):
    ranks = Ranks(job, f"{JOINED}if rank == 2: context(); pause()\nall_reduce(world); wait_in_vain()", 3)
    late = ranks.start_until_pause(2)
    wait_until(lambda: job.explain()["processes"][0]["threads"], "its stack to be taken")
    ranks.run(0, 1)
    assert_finding(job.root_cause(), "nccl.absent", "proven", "rank 2 never came to collective 2")
    idle_s = max(process["idle_s"] or 0 for process in job.explain()["processes"])
    wait_until(
        lambda: max(process["idle_s"] or 0 for process in job.explain()["processes"]) > idle_s + 1, "a heartbeat"
    )
    late.kill()
    late.wait()
    finding = job.root_cause()
    assert_finding(finding, "nccl.absent", "proven", "rank 2 never came to collective 2")
    assert "waiting ranks 0" in details(finding)
    assert [frame["function"] for frame in finding["stack"]] == ["pause", "<module>"]
    assert "waiting for input" in details(finding)


def test_a_rank_that_is_late_for_a_known_reason_gets_the_fix_for_that(job):
    ranks = Ranks(
        job, f"{JOINED}if rank: context(); print(flush=True); breakpoint()\nall_reduce(world); wait_in_vain()", 2
    )
    ranks.start_until_pause(1, PYTHONBREAKPOINT=None)

    def is_seen_at_the_prompt():
        threads = job.explain()["processes"][0]["threads"]
        return any(frame["function"] == "cmdloop" for thread in threads for frame in thread["stack"])

    wait_until(is_seen_at_the_prompt, "its stack to be taken")
    finding = ranks.run(0).root_cause()
    assert (finding["rule"], finding["fix"].split(",")[0]) == ("nccl.absent", "Remove the breakpoint")


def test_a_hang_is_read_while_every_rank_lives(job):
    ranks = Ranks(job, f"{JOINED}if rank: all_reduce(world)\npause()", 2)
    for rank in (0, 1):
        ranks.start_until_pause(rank)
    wait_until(lambda: job.explain()["findings"], "the wait to be a long one")
    for patience, grade in (("1h", "warning"), ("3s", "likely")):
        finding = job.root_cause("--stuck-after", patience)
        assert_finding(finding, "nccl.absent", grade, "rank 0 has not come to collective 2")


@pytest.mark.fires("nccl.rank-ended")
def test_the_rank_that_ended_first_is_named_with_its_exception(job):
    ranks = Ranks(job, f"{JOINED}if rank: {{}}['loss']\nall_reduce(world); exit(1)", 2)
    ranks.start(1).communicate()
    finding = ranks.run(0).root_cause()
    assert_finding(finding, "nccl.rank-ended", "proven", "rank 1 went first", "KeyError: 'loss'")


@pytest.mark.fires("nccl.unformed")
def test_a_communicator_whose_other_ranks_left_no_trace_is_not_proven(job):
    ranks = Ranks(job, "communicator(rank, size)", 4)
    finding = ranks.run(0, 1, SIM_FAULTS="ncclCommInitRank=abort").root_cause()
    assert_finding(finding, "nccl.unformed", "likely", "ranks 2")


@pytest.mark.fires("nccl.unseen")
def test_nothing_is_proven_about_ranks_whose_traces_are_missing(job):
    findings = Ranks(job, f"{JOINED}wait_in_vain()", 3).run(0, 1).explain()["findings"]
    assert "proven" not in [finding["grade"] for finding in findings]
    [unseen] = [finding for finding in findings if finding["rule"] == "nccl.unseen"]
    assert "no trace of its rank 2" in unseen["summary"]


@pytest.mark.fires("nccl.order")
def test_two_ranks_that_each_receive_first(job):
    ranks = Ranks(job, f"{JOINED}receive(world, 1 - rank); pause()", 2)
    for rank in (0, 1):
        ranks.start_until_pause(rank)
    wait_until(lambda: any("each other" in found["summary"] for found in job.explain()["findings"]), "the deadlock")
    assert_finding(job.root_cause("--stuck-after", "3s"), "nccl.order", "likely", "rank 0", "rank 1")


@pytest.mark.fires("nccl.membership")
@pytest.mark.parametrize(("joins", "words"), [("rank, size + rank", "as one of 3"), ("0, size", "as its rank 0")])
def test_ranks_that_disagree_on_their_communicator(job, joins, words):
    finding = Ranks(job, f"communicator({joins})", 2).run(SIM_FAULTS="ncclCommInitRank=abort").root_cause()
    assert_finding(finding, "nccl.membership", "proven", words)


@pytest.mark.fires("nccl.versions")
@pytest.mark.parametrize(("faults", "grade"), [("", "warning"), ("ncclCommInitRank=abort", "likely")])
def test_mixed_releases(job, faults, grade):
    ranks = Ranks(job, "communicator(rank, size)", 3)
    ranks.run(1, 2, SIM_FAULTS=faults)
    finding = ranks.run(0, SIM_FAULTS=faults, LD_LIBRARY_PATH=sim.folder(nccl="2.19.3")).root_cause()
    assert_finding(finding, "nccl.versions", grade, "2.19.3 on rank 0", "2.28.9")
