"""Turns C declarations into table entries, as far as the C types alone can tell."""

import re
from dataclasses import dataclass, field

from .headers import STATUS_TYPES, Declarations

NUMBERS = {
    "char": "i8",
    "signed char": "i8",
    "unsigned char": "u8",
    "short": "i16",
    "unsigned short": "u16",
    "int": "i32",
    "unsigned int": "u32",
    "long": "i64",
    "long long": "i64",
    "unsigned long": "u64",
    "unsigned long long": "u64",
    "float": "f32",
    "double": "f64",
}
OBJECT_TYPES = re.compile(
    r"cudnn(\w+Descriptor|Handle|FusedOps\w+(Pack|Plan))_t|cublas(Lt|Xt)?Handle_t|cublasLt\w+(Desc|Layout|Preference)_t"
    r"|cusparse(Sp|Dn)(Mat|Vec)Descr_t|CU(context|stream|module|library|function)"
)
# Names for one thing: an object made as the first is used as the second.
SAME_TYPE = {
    "cudaStream_t": "CUstream",
    **{f"cusparseConst{kind}Descr_t": f"cusparse{kind}Descr_t" for kind in ("SpMat", "DnMat", "SpVec", "DnVec")},
    "CUkernel": "CUfunction",
    "cudaDataType_t": "cudaDataType",
    "libraryPropertyType_t": "libraryPropertyType",
}
LARGEST_STRUCT = 256
# NCCL's second names for profilers, and the runtime's getters and polls, which jobs call thousands of times a step.
LEFT_OUT = re.compile(
    r"pnccl\w+|__\w+|cuda(?!GetLastError|GetDeviceCount|GetDeviceProperties)\w*(Get|Query|IsCapturing|Occupancy|Exchange)\w*"
)


@dataclass
class Param:
    name: str
    base: str  # "i32", "enum.cudnnDataType_t", ...
    shape: str = ""  # "" by value, "*" pointer to one, "[LENGTH]" array
    flags: list[str] = field(default_factory=list)
    element: str = ""  # the base that it points to, for the overlay to give a length

    def __str__(self) -> str:
        return ",".join([f"{self.name}:{self.base}{self.shape}", *self.flags])


@dataclass
class Function:
    name: str
    params: list[Param]
    flags: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return " ".join([",".join([self.name, *self.flags]), *map(str, self.params)])


def bare(c_type: str) -> str:
    return " ".join(re.sub(r"\b(const|restrict|volatile|enum|struct|union)\b", "", c_type).split())


def base_of(c_type: str, declared: Declarations) -> str:
    """The table's name for a value of this C type."""
    name = SAME_TYPE.get(bare(c_type), bare(c_type))
    if name in NUMBERS:
        return NUMBERS[name]
    if name in ("CUdeviceptr", "CUdeviceptr_v2"):
        return "buf.CUdeviceptr"
    if OBJECT_TYPES.fullmatch(name):
        return f"obj.{name}"
    if name in declared.enums:
        return f"enum.{name}"
    if name in declared.sizes:
        return f"struct.{name}/{declared.sizes[name]}"
    if name in declared.typedefs and bare(declared.typedefs[name]) != name:
        return base_of(declared.typedefs[name], declared)
    return "ptr" if "*" in name else "void"


def draft_param(function: str, name: str, c_type: str, declared: Declarations) -> Param:
    if not bare(c_type).endswith("*"):
        return Param(name, base_of(c_type, declared))
    target = c_type[: c_type.rindex("*")].strip()
    element = base_of(target, declared)
    read_only = target.endswith("const") or (target.startswith("const") and "*" not in target)
    is_struct = element.startswith("struct.")
    if bare(target) == "char" and read_only:
        return Param(name, "str")
    if function.startswith("cublas") and not re.match(r"cublas(Lt|Get|(Xt)?Create|XtGet)", function):
        return Param(name, "buf", element=element)  # even a result or an info may be on the device
    if function.startswith(("cusolver", "cusparse", "cufftExec")) and not (
        element.startswith("obj.") or re.search("Get|Create(_|$)", function)
    ):
        return Param(name, "buf", element=element)
    if element == "void":
        return Param(name, "buf" if function.startswith(("cudnn", "cublas")) else "ptr")
    too_large = is_struct and int(element.split("/")[1]) > LARGEST_STRUCT
    if too_large or element == "i8" or (read_only and not is_struct):
        return Param(name, "ptr", element=element)
    return Param(name, element, "*", [] if read_only else ["out"], element)


def is_complex(param: tuple[str, str]) -> bool:
    """Such a struct travels in floating-point registers, which the table cannot say."""
    return bare(param[1]).endswith("Complex")


def draft_functions(declared: Declarations) -> list[Function]:
    return [
        Function(name, [draft_param(name, *param, declared) for param in params])
        for name, params in sorted(declared.functions.items())
        if name not in declared.changed and not LEFT_OUT.fullmatch(name) and not any(map(is_complex, params))
    ]


def draft_types(declared: Declarations, functions: list[Function]) -> list[str]:
    """One line for each enum and struct that a decoder may have to print."""
    used = {re.split(r"[./]", p.base)[1] for f in functions for p in f.params if "." in p.base}
    lines = []
    for name in sorted(used & declared.sizes.keys()):
        fields = [(member, base_of(c_type, declared), at) for member, c_type, at in declared.fields[name]]
        shown = [f"{m}:{base}@{at}" for m, base, at in fields if not base.startswith(("void", "struct"))]
        used |= {base.split(".")[1] for _, base, _ in fields if base.startswith("enum.")}
        lines.append(" ".join(["struct", name, *shown]))
    for name, values in sorted(declared.enums.items()):
        if name in used or name in STATUS_TYPES or name.startswith(("cudnn", "cublas")):
            lines.append(" ".join(["enum", name, *(f"{key}={value}" for key, value in values.items())]))
    return lines
