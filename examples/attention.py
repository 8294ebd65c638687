"""Describes attention scores to a real cuDNN, for ever longer inputs, until it refuses. Needs no GPU.

usage: python3 attention.py [LIBCUDNN]
"""

import ctypes
import ctypes.util
import sys

NCHW, HALF = 0, 2
BATCH, HEADS = 4, 32

cudnn = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else ctypes.util.find_library("cudnn") or "libcudnn.so.9")
cudnn.cudnnGetErrorString.restype = ctypes.c_char_p


def check(status: int) -> None:
    if status != 0:
        sys.exit(f"CUDNNError: {cudnn.cudnnGetErrorString(status).decode()}")


def scores(length: int) -> None:
    """Makes the descriptor that a softmax over the scores would take."""
    descriptor = ctypes.c_void_p()
    check(cudnn.cudnnCreateTensorDescriptor(ctypes.byref(descriptor)))
    shape = (ctypes.c_int * 4)(BATCH * HEADS * length, length, 1, 1)
    check(cudnn.cudnnSetTensorNdDescriptorEx(descriptor, NCHW, HALF, len(shape), shape))
    check(cudnn.cudnnDestroyTensorDescriptor(descriptor))


for tokens in (512, 1024, 2048, 4096):
    print(f"attention over {tokens} tokens", flush=True)
    scores(tokens)
