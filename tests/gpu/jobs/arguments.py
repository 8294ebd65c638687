"""Jobs that give a library an argument that it refuses."""

import ctypes
import sys

from .common import cause, driver, gemm, pointer


@cause("cudnn.tensor.span", "2,700,000,000", "2,147,483,647")
def bad_softmax_huge():
    """The tensor has 2.7e9 elements, and cuDNN's limit is 2^31 - 1."""
    import torch  # noqa: F401 (loads its cuDNN)

    cudnn, tensor = ctypes.CDLL("libcudnn.so.9"), ctypes.c_void_p()
    cudnn.cudnnCreateTensorDescriptor(ctypes.byref(tensor))
    sys.exit(f"status {cudnn.cudnnSetTensorNdDescriptorEx(tensor, 0, 0, 4, (ctypes.c_int * 4)(300000, 9000, 1, 1))}")


@cause("cudnn.rnn.too-long", "70,000", "65,535")
def bad_lstm_long():
    """The sequence has 70,000 steps, and cuDNN's limit is 65,535."""
    import torch

    print(torch.nn.LSTM(4, 4).cuda()(torch.ones(70000, 1, 4, device="cuda"))[0].sum())


@cause("cudnn.operation.too-large", "900,000", "262,136")
def bad_batchnorm():
    """A batch of 900,000 is too large for batch norm in inference."""
    import torch

    batch, ones = torch.ones(900000, 4, device="cuda"), torch.ones(4, device="cuda")
    print(torch.cudnn_batch_norm(batch, ones, ones, ones.clone(), ones.clone(), False, 0.1, 1e-5)[0].sum())


@cause("cudnn.no-engine", "INT8", "2 groups")
def bad_conv_no_engine():
    """cuDNN has no engine for this grouped int8 convolution, and no call fails."""
    import torch

    images = torch.ones(1, 6, 8, 8, device="cuda", dtype=torch.int8)
    print(torch.nn.functional.conv2d(images, images.new_ones(4, 3, 3, 3), groups=2).sum())


@cause("cublas.int8.layout", "17")
def bad_int_mm():
    """cuBLASLt has no int8 kernel for NN with n = 17."""
    import torch

    left = torch.ones(17, 16, device="cuda", dtype=torch.int8)
    print(torch._int_mm(left, left.new_ones(16, 32)).sum())


@cause("cublas.gemm.leading-dimension", "63", "64")
def bad_lda():
    """lda is 63, and the matrix has 64 rows."""
    import cupy

    matrix = cupy.ones((64, 64), "f")
    matrix @ matrix
    sys.exit(f"status {gemm(pointer(matrix), pointer(matrix), pointer(matrix), 64, lda=63)}")


@cause("context.flags", "flags 3")
def bad_context_flags():
    """The flags ask for two ways of scheduling at once."""
    sys.exit(f"status {driver().cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 3, 0)}")
