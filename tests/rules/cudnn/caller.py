"""A job that makes the cuDNN calls which calls.py describes, and prints the status of each.

usage, from tests/: python3 -m rules.cudnn.caller LIBCUDNN HANDLE < CASES.json

HANDLE is one of:
  none     enough for descriptors, and needs no GPU
  blank    zeroed memory: with no GPU, cuDNN still checks a call's arguments, and only then fails to launch it
  device   a real handle
  capture  a real handle on a capturing stream, so that launches are checked but never run, and shapes need no memory

A call that kills its worker prints "crash", and a "*" follows the status if a descriptor could not be built.
Before each case comes a failing call that carries its index, by which a reader of the trace tells the cases apart.
"""

import ctypes
import json
import os
import re
import signal
import sys
from ctypes import byref, c_double, c_float, c_int, c_int64, c_void_p

from support import api

MARKER = "cudnnSetConvolutionGroupCount"
FIRST_MARK = 1_000_000
BUFFER_BYTES = 32 << 20
ATTRIBUTE_TYPES = {2: ctypes.c_bool, 3: c_int64, 4: c_float, 5: c_double}
HANDLE_TYPE, POINTER_TYPE, DESCRIPTOR_TYPE, RESULTS = 0, 6, 15, 202
RELAXED_CAPTURE = 2
ONE = [0x3F800000, 0x3FF00000]  # 1 as a float, and about 1 as a double
ROLES = ("work", "reserve", "states", "list", "data")


PARAMETERS = {name: list(entry.parameters.items()) for name, entry in api.functions().items()}


def array(element, values):
    """With ones behind it, for a library that reads too far."""
    return (element * (len(values) + 64))(*values, *[1] * 64)


class Caller:
    def __init__(self, library, handle):
        self.cudnn = ctypes.CDLL(library)
        self.handle, self.stream, self.driver = c_void_p(), c_void_p(), None
        self.buffers = {role: (0x7000 + i) << 32 for i, role in enumerate(ROLES)}
        self.made, self.lists, self.step_failed = [], 0, False
        if handle == "blank":
            self.handle = ctypes.cast(ctypes.create_string_buffer(1 << 20), c_void_p)
        elif handle != "none":
            self.open_device(handle == "capture")
        self.space = 1 << 40 if handle == "capture" else BUFFER_BYTES

    def open_device(self, captures):
        self.driver, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
        assert self.driver.cuInit(0) == self.driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
        assert self.driver.cuCtxSetCurrent(context) == self.cudnn.cudnnCreate(byref(self.handle)) == 0
        self.buffers = {role: self.allocate() for role in ROLES}
        if captures:
            assert self.driver.cuStreamCreate(byref(self.stream), 1) == 0
            assert self.cudnn.cudnnSetStream(self.handle, self.stream) == 0

    def allocate(self):
        address = c_void_p()
        assert self.driver.cuMemAlloc_v2(byref(address), c_int64(BUFFER_BYTES + (1 << 20))) == 0
        return address.value

    def upload(self, values):
        self.lists += 1
        address, copy = c_void_p(self.buffers["list"] + self.lists % 4 * (BUFFER_BYTES // 4)), array(c_int, values)
        if self.driver:
            self.driver.cuMemcpyHtoD_v2(address, copy, c_int64(ctypes.sizeof(copy)))
        return address

    def build(self, description, kind):
        made = c_void_p()
        if "backend" in description:
            self.cudnn.cudnnBackendCreateDescriptor(description["backend"], byref(made))
            self.made.append((self.cudnn.cudnnBackendDestroyDescriptor, made))
            if "first_result_of" in description:
                heuristic, one = self.build(description["first_result_of"], ""), c_int64(1)
                self.cudnn.cudnnBackendGetAttribute(heuristic, RESULTS, DESCRIPTOR_TYPE, one, byref(one), byref(made))
        else:
            kind = re.fullmatch(r"obj\.cudnn(\w+)_t.*", kind)[1]
            getattr(self.cudnn, f"cudnnCreate{kind}")(byref(made))
            self.made.append((getattr(self.cudnn, f"cudnnDestroy{kind}"), made))
        for step in description["steps"]:
            status = getattr(self.cudnn, step["function"])(*self.arguments(step, made))
            self.step_failed |= status != 0
        return made

    def default(self, position, name, kind):
        """What an argument is when the case does not say."""
        if name == "handle":
            return self.handle
        if kind.startswith("obj") and (position == 0 or "fills" in kind):
            return self.build({"steps": []}, kind)
        if kind == "buf":
            role = next((role for role in ROLES if name.startswith(role)), None)
            return c_void_p(self.buffers[role] if role else self.buffers["data"] + 4096 * position)
        if kind == "scalar":
            return array(c_int, [0, 0] if name.startswith("beta") else ONE)
        if ",out" in kind or name == "perfResults":
            return array(c_int, [0] * 256)
        if kind == "u64" and "Size" in name:
            return c_int64(BUFFER_BYTES if name.startswith("state") else self.space)
        return self.convert(0, kind, {})

    def attribute(self, values, attribute_type):
        if attribute_type == DESCRIPTOR_TYPE:
            return array(c_void_p, [value and self.build(value, "").value for value in values])
        if attribute_type == POINTER_TYPE:
            return array(c_void_p, [self.convert(value, "ptr", {}).value for value in values])
        if attribute_type == HANDLE_TYPE:
            return array(c_void_p, [self.handle.value])
        return array(ATTRIBUTE_TYPES.get(attribute_type, c_int), values)

    def convert(self, value, kind, args):
        if value is None:
            return c_void_p()
        if isinstance(value, dict) and "offset" in value:
            return c_void_p(self.buffers["data"] + value["offset"])
        if isinstance(value, dict):
            return self.upload(value["on_device"]) if "on_device" in value else self.build(value, kind)
        if isinstance(value, list):
            return self.attribute(value, args["attributeType"]) if kind.startswith("attr") else array(c_int, value)
        return {"f64": c_double, "f32": c_float}.get(kind, c_int64)(value)

    def arguments(self, case, subject=None):
        args, parameters = case["args"], PARAMETERS[case["function"]]
        assert args.keys() <= dict(parameters).keys(), case
        values = [subject] if subject else []
        for position, (name, kind) in list(enumerate(parameters))[len(values) :]:
            values.append(self.convert(args[name], kind, args) if name in args else self.default(position, name, kind))
        return values

    def call(self, case):
        values, graph = self.arguments(case), c_void_p()
        if case.get("inject"):
            self.cudnn.simInject(f"{case['function']}={case['inject']},first=1".encode())
        if self.stream:
            assert self.driver.cuStreamBeginCapture_v2(self.stream, RELAXED_CAPTURE) == 0
        status = getattr(self.cudnn, case["function"])(*values)
        if self.stream:
            if self.driver.cuStreamEndCapture(self.stream, byref(graph)) != 0:
                return status or "uncapturable"
            self.driver.cuGraphDestroy(graph)
        return status

    def run(self, index, case):
        getattr(self.cudnn, MARKER)(None, FIRST_MARK + index)
        if not hasattr(self.cudnn, case["function"]):
            return "missing"
        self.step_failed = False
        status = self.call(case)
        if self.driver and self.driver.cuCtxSynchronize() != 0:
            os._exit(1)
        while self.made:
            destroy, descriptor = self.made.pop()
            destroy(descriptor)
        return f"{status}*" if self.step_failed else status


def work(caller, cases, first, pipe):
    for index in range(first, len(cases)):
        signal.alarm(30)
        os.write(pipe, f"{caller.run(index, cases[index])}\n".encode())


def main(library, handle):
    cases, done = json.load(sys.stdin), 0
    if handle in ("none", "blank"):  # load the sub-libraries once, rather than in every worker
        for kind in ("Tensor", "Convolution", "RNN", "CTCLoss"):
            getattr(ctypes.CDLL(library), f"cudnnCreate{kind}Descriptor")(byref(c_void_p()))
    while done < len(cases):
        reading, writing = os.pipe()
        if os.fork() == 0:
            work(Caller(library, handle), cases, done, writing)
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading) as results:
            for line in results:
                print(line, end="", flush=True)
                done += 1
        os.wait()
        if done < len(cases):
            print("crash", flush=True)
            done += 1


if __name__ == "__main__":
    main(*sys.argv[1:])
