"""Reads prototypes, enums and structs out of NVIDIA's headers, through clang's JSON AST."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Node = dict[str, Any]

STATUS_TYPES = (
    *("CUresult", "cudaError_t", "cudnnStatus_t", "cublasStatus_t", "cublasStatus", "ncclResult_t", "cufftResult"),
    *("cusolverStatus_t", "cusparseStatus_t", "nvrtcResult", "nvJitLinkResult"),
)
# These libraries have given one name different parameters in different releases. Such a function cannot be wrapped.
CHANGEABLE = re.compile("cuda|nccl|cufft|cusolver|cusparse|nvrtc|nvJitLink")

# The graphics interop headers need only these few types from their own SDKs.
GRAPHICS_STAND_INS = {
    "GL/gl.h": "typedef unsigned GLuint; typedef unsigned GLenum;",
    "EGL/egl.h": "typedef int EGLint; typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;",
    "EGL/eglext.h": "",
    "vdpau/vdpau.h": "typedef unsigned VdpDevice, VdpVideoSurface, VdpOutputSurface; typedef void VdpGetProcAddress;",
}
DRIVER_HEADERS = ["cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "vdpau/vdpau.h", "cudaVDPAU.h"]

# Each entry is one translation unit: its first header, the others, and its macros.
UNITS: list[tuple[list[str], list[str]]] = [
    (DRIVER_HEADERS, []),
    (DRIVER_HEADERS, ["-D__CUDA_API_VERSION_INTERNAL"]),
    (["cudnn.h"], []),
    (["cublas_v2.h", "cublasLt.h", "cublasXt.h"], []),
    (["cublas.h"], []),
    (["cuda_runtime_api.h"], []),
    (["cuda_runtime_api.h"], ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"]),
    (["nccl.h"], []),
    (["cufft.h", "cufftXt.h"], []),
    (["cusparse.h"], []),
    (["cusolverDn.h", "cusolverSp.h"], []),
    (["nvrtc.h"], []),
    (["nvJitLink.h"], ["-DNVJITLINK_NO_INLINE", "-include", "stddef.h"]),
]


@dataclass
class Declarations:
    """What the headers declare. Where versions differ, the first folder read wins and later ones only add."""

    functions: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # name -> [(parameter, C type)]
    changed: set[str] = field(default_factory=set)  # functions whose number of parameters differs
    typedefs: dict[str, str] = field(default_factory=dict)
    enums: dict[str, dict[str, int]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # of structs and unions
    fields: dict[str, list[tuple[str, str, int]]] = field(default_factory=dict)  # -> [(name, C type, offset)]


def run_clang(source: str, flags: list[str], language: str = "c") -> str:
    command = ["clang", "-x", language, "-w", *flags, "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def constant_value(node: Node) -> int | None:
    if node["kind"] == "ConstantExpr":
        return int(node["value"])
    return next((value for inner in node.get("inner", []) if (value := constant_value(inner)) is not None), None)


def enumerators(node: Node) -> dict[str, int]:
    values, following = {}, 0
    for member in node.get("inner", []):
        if member["kind"] == "EnumConstantDecl":
            given = constant_value(member)
            values[member["name"]] = following if given is None else given
            following = values[member["name"]] + 1
    return values


def children(node: Node, kind: str) -> list[tuple[str, str]]:
    """Names and C types of a function's parameters or a struct's fields."""
    found = [inner for inner in node.get("inner", []) if inner["kind"] == kind]
    return [(inner.get("name", f"arg{i}"), inner["type"]["qualType"]) for i, inner in enumerate(found)]


def measure_records(source: str, flags: list[str], records: dict[str, Node], into: Declarations) -> None:
    """Lets the compiler work out sizes and offsets, as the values of an enum."""
    members = {
        name: [member for member in children(node, "FieldDecl") if not re.fullmatch(r"arg\d+", member[0])]
        for name, node in records.items()
    }
    probes = [f"size_{name} = sizeof({name})" for name in members]
    probes += [f"at_{name}_{m} = __builtin_offsetof({name}, {m})" for name in members for m, _ in members[name]]
    tree = run_clang(f"{source}enum probe {{{', '.join(probes)}}};", [*flags, "-Xclang", "-ast-dump-filter=probe"])
    values = enumerators(json.loads(tree))
    for name, own in members.items():
        into.sizes[name] = values[f"size_{name}"]
        into.fields[name] = [(member, c_type, values[f"at_{name}_{member}"]) for member, c_type in own]


def add_function(node: Node, into: Declarations) -> None:
    if node.get("storageClass") != "static" and node["type"]["qualType"].split(" ")[0] in STATUS_TYPES:
        name, params = node["name"], children(node, "ParmVarDecl")
        if len(into.functions.setdefault(name, params)) != len(params) and CHANGEABLE.match(name):
            into.changed.add(name)


def read_half_precision(flags: list[str], into: Declarations) -> None:
    """cuBLAS declares cublasHgemm and its kin only for C++, though they are plain C exports."""
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=cublas"]
    for text in re.findall(r"^\{.*?^\}", run_clang("#include <cublas_v2.h>", flags + dump, "c++"), re.M | re.S):
        node = json.loads(text)
        if node["kind"] == "FunctionDecl" and node["name"] == node.get("mangledName"):
            add_function(node, into)


def read_unit(source: str, flags: list[str], into: Declarations) -> None:
    flags = [*flags, "-fsyntax-only", "-Xclang", "-ast-dump=json"]
    nodes: list[Node] = json.loads(run_clang(source, flags))["inner"]
    tagged = {node["id"]: node for node in nodes if node["kind"] == "EnumDecl" or node.get("completeDefinition")}
    records = {}
    for node in nodes:
        name = node.get("name", "")
        if node["kind"] == "FunctionDecl":
            add_function(node, into)
        elif node["id"] in tagged and re.fullmatch(r"dim3|cuda[A-Z]\w+", name):  # the runtime names these by their tags
            if node["kind"] == "EnumDecl":
                into.enums.setdefault(name, enumerators(node))
            elif name not in into.sizes:
                records[name] = node
                source += f"typedef {node['tagUsed']} {name} {name};\n"
        elif node["kind"] == "TypedefDecl":
            into.typedefs.setdefault(name, node["type"]["qualType"])
            tag = tagged.get(node["inner"][0].get("ownedTagDecl", {}).get("id"))
            if name == "cudaError_t":
                into.enums.setdefault(name, into.enums["cudaError"])
            if tag and tag["kind"] == "EnumDecl":
                known = into.enums.setdefault(name, {})
                known.update({key: value for key, value in enumerators(tag).items() if key not in known})
            elif tag and name not in into.sizes and not name.startswith("_"):
                records[name] = tag
    if records:
        measure_records(source, flags, records, into)


def read_headers(folders: list[Path], into: Declarations, toolkit: list[Path]) -> None:
    """Reads every NVIDIA header found in `folders`. `toolkit` supplies what those include and lack."""
    with tempfile.TemporaryDirectory() as stand_ins:
        for name, text in GRAPHICS_STAND_INS.items():
            Path(stand_ins, name).parent.mkdir(exist_ok=True)
            Path(stand_ins, name).write_text(text)
        for folder in folders:
            neighbours = sorted(folder.parent.parent.glob("*/include"))  # of the same release
            includes = [f"-I{path}" for path in (folder, *neighbours, *toolkit)]
            for headers, macros in UNITS:
                if (folder / headers[0]).exists():
                    present = [h for h in headers if (folder / h).exists() or h in GRAPHICS_STAND_INS]
                    source = "".join(f"#include <{header}>\n" for header in present)
                    read_unit(source, [*macros, *includes, f"-I{stand_ins}"], into)
            if (folder / "cublas_v2.h").exists():
                read_half_precision(includes, into)
