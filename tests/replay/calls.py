"""Calls that a library refuses, for use inside a job: `python3 -m replay.calls NAME...`.

They need a GPU, real or simulated. Each returns the status of the call that is meant to fail.
"""

import sys
from ctypes import byref, c_float, c_int, c_int64, c_size_t

from simgpu import ONE, ZERO, alloc, context, cublas, cublasLt, cuda, cudnn, gemm_ex, int64s, new, ok, tensor4d

FLOAT, HALF, INT8, INT32 = 0, 2, 3, 4
IMPLICIT_GEMM, WINOGRAD = 0, 6
BIG = 1 << 24


def convolution(x=(2, 4, 16, 16), w=(8, 4, 5, 5), y=(2, 8, 6, 6), algo=IMPLICIT_GEMM, data_type=FLOAT):
    """With a stride of 2, and no padding or workspace."""
    filters, window = new(cudnn.cudnnCreateFilterDescriptor), new(cudnn.cudnnCreateConvolutionDescriptor)
    ok(cudnn.cudnnSetFilter4dDescriptor(filters, data_type, 0, *w))
    ok(cudnn.cudnnSetConvolution2dDescriptor(window, 0, 0, 2, 2, 1, 1, 1, INT32 if data_type == INT8 else FLOAT))
    inputs = (tensor4d(*x, data_type), alloc(BIG), filters, alloc(BIG))
    output = (tensor4d(*y, data_type), alloc(BIG))
    return cudnn.cudnnConvolutionForward(new(cudnn.cudnnCreate), ONE, *inputs, window, algo, 0, 0, ZERO, *output)


def convolution_algorithm():
    return convolution(algo=WINOGRAD)


def convolution_result():
    return convolution(y=(2, 8, 7, 6))


def convolution_channels():
    return convolution(x=(2, 3, 16, 16))


def convolution_int8():
    return convolution(x=(2, 3, 16, 16), w=(8, 3, 5, 5), data_type=INT8)


def softmax(x=(4, 8, 1, 1), y=(4, 8, 1, 1), output_type=FLOAT):
    tensors = (tensor4d(*x), alloc(BIG), ZERO, tensor4d(*y, output_type), alloc(BIG))
    return cudnn.cudnnSoftmaxForward(new(cudnn.cudnnCreate), 1, 0, ONE, *tensors)


def softmax_shapes():
    return softmax(y=(4, 9, 1, 1))


def softmax_types():
    return softmax(output_type=HALF)


def pooling_channels():
    window = new(cudnn.cudnnCreatePoolingDescriptor)
    ok(cudnn.cudnnSetPooling2dDescriptor(window, 0, 0, 2, 2, 0, 0, 2, 2))
    tensors = (tensor4d(2, 4, 8, 8), alloc(), ZERO, tensor4d(2, 5, 4, 4), alloc())
    return cudnn.cudnnPoolingForward(new(cudnn.cudnnCreate), window, ONE, *tensors)


def lstm_workspace():
    handle, steps, batch, width = new(cudnn.cudnnCreate), 10, 4, 32
    lstm, data = new(cudnn.cudnnCreateRNNDescriptor), new(cudnn.cudnnCreateRNNDataDescriptor)
    state, weight_bytes, lengths = new(cudnn.cudnnCreateTensorDescriptor), c_size_t(), alloc()
    ok(cudnn.cudnnSetRNNDescriptor_v8(lstm, 0, 2, 2, 0, 0, FLOAT, FLOAT, 0, width, width, width, 1, 0, 1))
    ok(cudnn.cudnnSetRNNDataDescriptor(data, FLOAT, 0, steps, batch, width, [steps] * batch, 0))
    ok(cudnn.cudnnSetTensorNdDescriptor(state, FLOAT, 3, [1, batch, width], [batch * width, width, 1]))
    ok(cudnn.cudnnGetRNNWeightSpaceSize(handle, lstm, byref(weight_bytes)))
    ok(cuda.cuMemcpyHtoD_v2(lengths, [steps] * batch, 4 * batch))
    tensors = (data, alloc(), data, alloc(), state, 0, 0, state, 0, 0)
    return cudnn.cudnnRNNForward(handle, lstm, 0, lengths, *tensors, weight_bytes.value, alloc(), 16, alloc(), 0, 0)


def device_factors():
    handle, factor = new(cublas.cublasCreate_v2), alloc()
    ok(cublas.cublasSetPointerMode_v2(handle, 1))
    ok(cublas.cublasSetMathMode(handle, 3))
    return gemm_ex(handle, alpha=factor, beta=factor, ldc=60)


def pointer_arrays():
    matrices = (alloc(), 32, alloc(), 31, ZERO, alloc(), 32)
    return cublas.cublasSgemmBatched(new(cublas.cublasCreate_v2), 0, 0, 32, 32, 32, ONE, *matrices, 5)


def groups():
    sizes, factors = [[8, 16]] * 3, (c_float * 2)(1, 1)
    matrices = (alloc(), 0, [8, 15], alloc(), 0, [8, 16], factors, alloc(), 0, [8, 16])
    handle = new(cublas.cublasCreate_v2)
    return cublas.cublasGemmGroupedBatchedEx(handle, [0, 0], [0, 0], *sizes, factors, *matrices, 2, [2, 3], 68)


def vector_product():
    return cublas.cublasSgemv_v2(new(cublas.cublasCreate_v2), 0, 48, 20, ONE, alloc(), 40, alloc(), 1, ZERO, alloc(), 1)


def matmul_shapes():
    """B has 24 rows, and A has 32 columns. It has a bias too."""
    operation = new(cublasLt.cublasLtMatmulDescCreate, 68, 0)
    ok(cublasLt.cublasLtMatmulDescSetAttribute(operation, 7, byref(c_int(4)), 4))
    ok(cublasLt.cublasLtMatmulDescSetAttribute(operation, 8, byref(c_int64(alloc())), 8))
    a, b, c = (new(cublasLt.cublasLtMatrixLayoutCreate, 0, *shape, shape[0]) for shape in ((16, 32), (24, 8), (16, 8)))
    matrices = (alloc(), a, alloc(), b, ZERO, alloc(), c, alloc(), c)
    return cublasLt.cublasLtMatmul(new(cublasLt.cublasLtCreate), operation, ONE, *matrices, 0, 0, 0, 0)


def backend(kind, attributes):
    """A descriptor and the status of its Finalize. `attributes` maps each number to its type's and its values."""
    descriptor = c_int64()
    ok(cudnn.cudnnBackendCreateDescriptor(kind, byref(descriptor)))
    for attribute, (element, *values) in attributes.items():
        array = int64s(*values) if element in (0, 3, 15) else values
        ok(cudnn.cudnnBackendSetAttribute(descriptor.value, attribute, element, len(values), array))
    return descriptor.value, cudnn.cudnnBackendFinalize(descriptor.value)


def backend_tensor(uid, shape, data_type=FLOAT, alignment=16):
    strides = [shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1]
    return backend(17, {900: (3, alignment), 901: (1, data_type), 902: (3, *shape), 903: (3, *strides), 906: (3, uid)})


def backend_convolution(x=(2, 4, 16, 16), w=(8, 4, 3, 3), y=(2, 8, 14, 14), data_type=FLOAT):
    geometry = {102: (3, 1, 1), 103: (3, 1, 1), 104: (3, 0, 0), 105: (3, 0, 0), 106: (3, 2)}
    window, _ = backend(1, {100: (1, data_type), 101: (7, 1), **geometry})
    shapes = {703: w, 704: x, 705: y}
    tensors = {key: (15, backend_tensor(key, shape, data_type)[0]) for key, shape in shapes.items()}
    return backend(10, {702: (15, window), **tensors})


def backend_heuristic(**changes):
    graph, _ = backend(15, {800: (0, new(cudnn.cudnnCreate)), 801: (15, backend_convolution(**changes)[0])})
    return backend(4, {200: (8, 2), 201: (15, graph)})[0]


def no_engine():
    return not engine_list(backend_heuristic(x=(1, 6, 8, 8), w=(4, 3, 3, 3), y=(1, 4, 6, 6), data_type=INT8), 1)


def engine_list(heuristic, count):
    configurations, found = (c_int64 * count)(), c_int64()
    for index in range(count):
        ok(cudnn.cudnnBackendCreateDescriptor(3, byref(configurations, 8 * index)))
    ok(cudnn.cudnnBackendGetAttribute(heuristic, 202, 15, count, byref(found), configurations))
    return configurations[: found.value]


def plan_finalized_twice():
    """Its engine is the second that a heuristic lists."""
    engine = engine_list(backend_heuristic(), 4)[1]
    plan, status = backend(5, {400: (0, new(cudnn.cudnnCreate)), 401: (15, engine)})
    ok(status)
    return cudnn.cudnnBackendFinalize(plan)


def missing_device():
    return cuda.cuCtxCreate_v2(byref(c_int64()), 0, 63)


if __name__ == "__main__":
    context()
    statuses = [globals()[name]() for name in sys.argv[1:]]
    sys.exit(f"statuses {statuses}" if any(statuses) else 0)
