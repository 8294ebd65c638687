"""Every attribute number with every likely size, on the real cuBLASLt, whose descriptors need no GPU."""

import json

import pytest

from support import real, sim

JOB = """
import ctypes, json, sys
from simgpu import Library, new
lt = Library(sys.argv[1])
made = {"MatmulDesc": (68, 0), "MatrixLayout": (0, 8, 8, 8), "MatmulPreference": (), "MatrixTransformDesc": (0,)}
passed = []
for kind, arguments in made.items():
    descriptor = new(getattr(lt, f"cublasLt{kind}Create"), *arguments)
    for attribute in range(48):
        for size in (1, 4, 8):
            if getattr(lt, f"cublasLt{kind}SetAttribute")(descriptor, attribute, bytes(8), size) == 0:
                passed.append([f"cublasLt{kind}SetAttribute", attribute, size])
print(json.dumps(passed))
"""
SIZE, UNKNOWN = "cublas.lt.attribute-size", "cublas.lt.attribute-unknown"


@pytest.mark.fires(SIZE, UNKNOWN)
@pytest.mark.spares(SIZE, UNKNOWN)
@pytest.mark.parametrize("major", [11, 12, 13, "newest"])
def test_each_refusal_gets_its_true_reason(job, major):
    library = real.newest("cublas", "libcublasLt.so.13") if major == "newest" else real.cublas_lt(major)
    passed = json.loads(job.python(JOB, library, env={"PYTHONPATH": sim.SOURCES}).stdout)
    right_size = {(function, attribute): size for function, attribute, size in passed}
    refusals = [call for call in job.check() if call["function"].endswith("SetAttribute")]
    assert len(refusals) + len(passed) == 4 * 48 * 3
    for call in refusals:
        size = right_size.get((call["function"], call["args"]["attr"]))
        proven = {finding["rule"]: finding["summary"] for finding in call["findings"] if finding["grade"] == "proven"}
        if size is None:
            assert call["findings"][0]["rule"] == UNKNOWN, call
        elif proven:  # a few attributes are in no header
            assert list(proven) == [SIZE], call
            assert f"takes {size} byte" in proven[SIZE]
    assert {SIZE, UNKNOWN} == {call["findings"][0]["rule"] for call in refusals}
