"""Small files that ask for much. Every command runs with 1 GiB of address space, and is killed if it is slow."""

import resource
import struct

import pytest

from robustness import forge
from robustness.common import read_with, readers
from shim.common import SCORES_FAIL, TOO_LARGE, steps
from support.job import Job

pytestmark = pytest.mark.unsanitized
GIB = 1 << 30


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))  # a guard against a hang, not a measure


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("original"))
    job.run(steps(), "mark=1", TOO_LARGE, env=SCORES_FAIL | {"GPUSHIM_SIZE": "4M"})
    return job.traces()[0]


def plain_readers():
    return [words for words in readers() if len(words) == 1]


def table(*lines):
    return lambda trace: trace.replace_table("\n".join(lines).encode())


REFUSED = {
    "a file beyond 64 GiB": lambda trace: trace.set_field("file_size", 64 * GIB + 1),
    "33 lanes": lambda trace: trace.set_field("lane_count", 33),
    "chunks beyond 256 KiB": lambda trace: trace.set_field("chunk_size", 256 * 1024 + 1),
    "a region that wraps round": lambda trace: trace.set_region(forge.FRAMES, 4096, 2**64 - 8),
    "objects beyond 4 MiB": lambda trace: trace.set_field("file_size", GIB).set_region(forge.OBJECTS, 0, 4 << 20 | 1),
    "8,193 functions": table(*(f"cu{number:04}" for number in range(8193))),
    "37 parameters": table("cuInit " + " ".join(f"p{number}:i32" for number in range(37))),
    "a name that is code": table('cuInit");abort();// flags:u32'),
    "one name for two parameters": table("cuInit flags:u32 flags:str"),
    "a table that unpacks to 4 GiB": lambda trace: trace.set_field("api_digest", 1).replace_region(
        forge.API, forge.zstd_frame(*[2**17] * 2**15)
    ),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_file_past_a_limit_is_refused_by_every_command(job, original, kind):
    path = REFUSED[kind](forge.Trace(original)).save(job.folder / "hostile.gpushim")
    for words in plain_readers():
        result = read_with(job, words, path, preexec_fn=confine)
        assert (result.returncode, result.stdout) == (2, ""), words
        assert "hostile.gpushim: the trace's " in result.stderr, words


def chunks_that_unpack_to_a_gigabyte(trace):
    bomb = forge.zstd_frame(*[2**17] * 2**13)
    payloads = [forge.FRAME.pack(9, 2**32 - 1, 0, len(bomb), serial, 0, 0, 2**63) + bomb for serial in range(40)]
    trace.replace_ring(forge.FRAMES, payloads)


def false_entry_headers(trace):
    header = forge.ENTRY.pack(forge.ENTRY_MAGIC, 300_000, 0, 0)
    trace.replace_region(forge.FRAMES, header * 400_000).set_ring_state(forge.FRAMES, 0, 1000)


def a_ring_of_2_to_the_64_entries(trace):
    for ring in range(4):
        trace.set_ring_state(ring, 0, 2**64 - 1)


def a_ring_that_is_a_hole_of_60_gib(trace):
    trace.set_field("file_size", 64 * GIB).set_region(forge.FRAMES, 4 << 20, 60 * GIB)
    trace.set_ring_state(forge.FRAMES, 0, 1000)
    return 64 * GIB


def distinct_failures(trace):
    """The pinned call alone, with another status each time."""
    pinned = trace.payload(forge.FIRST, 0)
    start = pinned.index(b"record\0b") + 10
    record = pinned[start : start + int.from_bytes(pinned[start - 2 : start], "little")]
    head = pinned[: forge.INCIDENT_HEAD]
    for ring in forge.FIRST, forge.RECENT:
        records = (record[:12] + struct.pack("<i", ring * 10_000 + number) + record[16:] for number in range(8000))
        trace.replace_ring(ring, [head + forge.note("call", start=1, record=record) for record in records])


def a_million_notes(trace):
    for ring, start in (forge.ENVIRONMENT, b""), (forge.FIRST, trace.payload(forge.FIRST, 0)):
        notes = b"".join(forge.note(kind) for kind in ("variable", "device", "native", "source", "holder", "module"))
        trace.replace_ring(ring, [start + notes * 1000] * 50)


def libraries_without_end(trace):
    def library(number):
        soname = forge.note("library", id=number, soname=b"libcudnn_ops.so.9", path=b"/%d/a" % number * 20)
        return soname.replace(b"soname\0b", b"soname\0t").replace(b"path\0b", b"path\0t")

    trace.replace_ring(forge.ENVIRONMENT, [library(number) for number in range(8000)])


def threads_without_end(trace):
    """Every slot has twelve calls in flight, of the table's first function."""
    call = struct.pack("<QHHHBB", 1, 0, 0, 0, 0, 4).ljust(336, b"\0")
    slots = (struct.pack("<II", tid, 2**32 - 1).ljust(64, b"\0") + call * 12 for tid in range(1, 1025))
    trace.replace_region(forge.THREADS, b"".join(slots)).write(348, bytes(4))


@pytest.mark.parametrize(
    "alter",
    [
        chunks_that_unpack_to_a_gigabyte,
        false_entry_headers,
        a_ring_of_2_to_the_64_entries,
        a_ring_that_is_a_hole_of_60_gib,
        distinct_failures,
        a_million_notes,
        libraries_without_end,
        threads_without_end,
    ],
)
def test_a_file_that_asks_for_endless_work_still_gives_its_failure(job, original, alter):
    trace = forge.Trace(original)
    sparse_size = alter(trace)
    path = trace.save(job.folder / "hostile.gpushim")
    with path.open("r+b") as file:
        file.truncate(sparse_size or len(trace.data))
    survive(job, path, plain_readers())
    assert "cudnnSetTensorNdDescriptorEx" in job.gpushim("dump", "--failed", path).stdout


@pytest.mark.parametrize(("kind", "limit"), [("library", 512), ("variable", 8192)])
def test_facts_past_a_limit_are_counted_as_lost(job, original, kind, limit):
    for count, lost in (limit, {}), (limit + 1, {"damaged_facts": 1}):
        trace = forge.Trace(original).replace_ring(forge.ENVIRONMENT, [forge.note(kind, id=n) for n in range(count)])
        assert job.losses(trace.save(job.folder / "many.gpushim")) == lost


def survive(job, path, commands):
    for words in commands:
        assert "out of memory" not in read_with(job, words, path, preexec_fn=confine).stderr, words


GRAPHS = """
    import sys
    from simgpu import *
    def refer(owner, *targets):
        ok(cudnn.cudnnBackendSetAttribute(owner, 801, 15, len(targets), int64s(*targets)))
    nodes = [new(lambda out: cudnn.cudnnBackendCreateDescriptor(15, out)) for _ in range(200)]
    for owner, target in zip(nodes, nodes[1:] + nodes[:1]):
        refer(owner, *[target] * int(sys.argv[1]))
    inject("cudnnBackendFinalize=2000")
    cudnn.cudnnBackendFinalize(nodes[0])
"""


@pytest.mark.parametrize("references", [1, 20])
def test_descriptors_that_refer_to_each_other_without_end(sim_job, references):
    sim_job.python(GRAPHS, references)
    survive(sim_job, sim_job.trace_dir, readers())
    assert sim_job.root_cause()["call"]["objects"]


def test_a_short_kernel_name_that_demangles_to_terabytes(sim_job):
    name = "_Z1f1A1BIS_S_E" + "".join(f"S0_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    sim_job.python(f"from simgpu import *\ncontext()\nlaunch(kernel({name!r}), block=(2048, 1, 1))")
    assert "_Z1f1A" in read_with(sim_job, ["explain", "--json"], sim_job.trace_dir, preexec_fn=confine).stdout


def test_a_pack_that_claims_terabytes(job):
    path = job.folder / "hostile.gpushim"
    path.write_bytes(b"GPUSHIM+" + forge.zstd_frame(struct.pack("<Q", 1 << 42), *[2**17] * 2**15))
    assert "claims to hold more than" in job.gpushim("explain", path, status=2, preexec_fn=confine).stderr
