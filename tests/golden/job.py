"""usage: job.py MARKS. Leaves something in every part of a trace, and ends by aborting inside a call."""

import sys
from ctypes import byref, c_void_p

from simgpu import (
    ONE,
    ZERO,
    alloc,
    context,
    cublas,
    cuda,
    cudnn,
    gemm_ex,
    inject,
    int64s,
    kernel,
    kernel_fault,
    launch,
    new,
    ok,
    tensor4d,
)


def softmax(handle, x, y):
    buffer = alloc()
    return cudnn.cudnnSoftmaxForward(handle, 0, 0, ONE, x, buffer, ZERO, y, buffer)


def fail_in_cudnn(handle):
    x, y = tensor4d(2, 3, 4, 5), tensor4d(2, 3, 4, 6)
    inject("cudnnSetTensorNdDescriptorEx=3000;cudnnSoftmaxForward=2000;cudnnBackendFinalize=2000")
    cudnn.cudnnSetTensorNdDescriptorEx(tensor4d(1, 1, 1, 1), 0, 2, 4, [524288, 4096, 1, 1])
    softmax(handle, x, y)
    tensor = new(lambda out: cudnn.cudnnBackendCreateDescriptor(17, out))
    ok(cudnn.cudnnBackendSetAttribute(tensor, 902, 3, 3, int64s(8, 0, 16)))
    cudnn.cudnnBackendFinalize(tensor)


def fail_in_the_driver(gather):
    launch(gather, block=(2048, 1, 1))
    cuda.cuMemAlloc_v2(byref(c_void_p()), 1 << 40)
    cuda.cuModuleLoadData(byref(c_void_p()), ".version 99.0\n.target sm_90\n")
    ok(launch(gather))
    kernel_fault(710)
    cublas.cublasCreate_v2(byref(c_void_p()))


context()
blas, dnn, marked = new(cublas.cublasCreate_v2), new(cudnn.cudnnCreate), tensor4d(1, 1, 1, 1)
for n in range(1, int(sys.argv[1]) + 1):
    ok(cudnn.cudnnSetTensor4dDescriptor(marked, 0, 0, n, 7, 1, 1))
ok(gemm_ex(blas))
for lda in range(1, 9):  # more than are kept for good
    gemm_ex(blas, lda=lda)
fail_in_cudnn(dnn)
fail_in_the_driver(kernel("_Z6gatherPf"))
inject("cudnnSetTensor4dDescriptor=abort")
cudnn.cudnnSetTensor4dDescriptor(marked, 0, 0, 9, 9, 9, 9)
