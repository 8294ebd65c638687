"""Triton kernels for the folder `jobs`, whose files must not import Triton as they load."""

import triton
import triton.language as tl


@triton.jit
def slide_rows(source, target, stride):
    columns = tl.arange(0, 256)
    row = tl.load(source + tl.program_id(0).to(tl.int64) * stride + columns)
    tl.store(target + columns, row)


@triton.jit
def wipe_rows(table, width: tl.constexpr):
    tl.store(table + tl.program_id(0) * width + tl.arange(0, width), 0.0)
