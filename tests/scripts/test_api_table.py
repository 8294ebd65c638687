"""Holds the API table against NVIDIA's headers, with the C compiler as a witness that the generator does not use."""

import re
import subprocess

import pytest

from support import build, real
from support.paths import ROOT

# cuBLAS declares some functions only for C++.
SOURCES = {
    "cuda": "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n",
    "cudnn": "#include <cudnn.h>\n",
    "cublas": "#include <cublas_v2.h>\n#include <cublasLt.h>\n",
}
PROTOTYPE = re.compile(r"(inline\s+)?\b(?:CUresult|cudnnStatus_t|cublasStatus_t)\s+(cu\w+)\s*\(([^;{]*)\)\s*;")
# Tells each parameter's size and whether it is a floating-point number, as the calling convention sees it.
CHECKER = """
#include <type_traits>
template <class... T> struct list {};
template <int size, bool real> struct word {};
template <class R, class... A> list<word<sizeof(A), std::is_floating_point<A>::value>...> words(R (*)(A...));
"""
PRODUCTS = [("cuda", 12), ("cuda", 13), ("cudnn", 8), ("cudnn", 9), ("cublas", 11), ("cublas", 12), ("cublas", 13)]


@pytest.fixture(scope="module")
def table():
    lines = [line.split() for line in (ROOT / "common/api/functions.txt").read_text().splitlines() if line[0] != "#"]
    return {head.split(",")[0]: [param.split(",")[0].split(":") for param in params] for head, *params in lines}


def word_of(kind):
    if kind.endswith(("*", "]")):
        return "word<8, false>"
    number, record = re.fullmatch(r"([iuf])(\d+)", kind), re.fullmatch(r"struct\..*/(\d+)", kind)
    size = int(number[2]) // 8 if number else record[1] if record else 4 if kind.startswith("enum.") else 8
    return f"word<{size}, {str(kind[0] == 'f').lower()}>"


def compile_cpp(source, product, major, *flags):
    folders = [f"-I{real.headers(product, major)}", f"-I{real.headers('cuda', 13)}"]
    command = [*build.CXX, "-x", "c++", "-w", *folders, *flags, "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[:4000]
    return result.stdout


@pytest.mark.parametrize(("product", "major"), PRODUCTS)
def test_every_declared_function_is_in_the_table_with_its_parameters(table, product, major):
    text = compile_cpp(SOURCES[product], product, major, "-E", "-P")
    declared = [name for inline, name, _ in PROTOTYPE.findall(text) if not inline]
    assert len(declared) > 200
    assert [name for name in declared if name not in table] == []
    overloaded = set(re.findall(r"inline\s+cublasStatus_t\s+(\w+)", text))
    checks = [
        f"#undef {name}\nstatic_assert(std::is_same<decltype(words(&{name})), "
        f'list<{", ".join(word_of(kind) for _, kind in table[name])}>>::value, "{name}");\n'
        for name in declared
        if name not in overloaded
    ]
    compile_cpp(SOURCES[product] + CHECKER + "".join(checks), product, major, "-fsyntax-only")
