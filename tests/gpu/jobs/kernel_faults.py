"""Jobs in which a kernel faults, and a later call brings the news."""

import ctypes
import time

from .common import cause, gemm, pointer, raw_kernel


@cause("context.dead", "assertion", "indexSelect")
def bad_sticky_cold():
    """An indexSelect kernel failed an assertion, and cublasCreate brings the news."""
    import torch

    embedding, linear = torch.nn.Embedding(10, 64).cuda(), torch.nn.Linear(64, 64, bias=False).cuda()
    vectors = embedding(torch.tensor([1, 99], device="cuda"))
    time.sleep(1)
    print(linear(vectors).sum())


@cause("context.dead", "illegal address")
def bad_illegal():
    """scatter_rows wrote out of bounds, and a later module load brings the news."""
    scatter, array = raw_kernel("p[1ll << 34] = 1;")
    array @ array
    scatter((1,), (32,), (array,))
    time.sleep(1)
    print((array * 2).sum())


@cause("context.dead", "assertion", "nll_loss")
def bad_label():
    """A label is out of range, so the loss kernel fails an assertion."""
    import torch

    scores = torch.ones(4, 10, device="cuda", requires_grad=True)
    loss = torch.nn.functional.cross_entropy(scores, torch.tensor([1, 2, 10, 3], device="cuda"))
    loss.backward()
    print(loss.item())


@cause("context.dead", "misaligned")
def bad_misaligned():
    """scatter_rows writes a float to an odd address."""
    scatter, array = raw_kernel("*(float *)((char *)p + 1) = 1;")
    scatter((1,), (1,), (array,))
    print(array.get())


@cause("context.dead", "host memory as B")
def bad_host_pointer():
    """A GEMM is given a NumPy array as its B."""
    import cupy
    import numpy

    matrix, on_host = cupy.ones((64, 64), "f"), numpy.ones((64, 64), "f")
    matrix @ matrix
    gemm(pointer(matrix), ctypes.c_void_p(on_host.ctypes.data), pointer(matrix), 64, lda=64)
    cupy.cuda.Device().synchronize()


@cause("context.dead", "assertion", "index out of bounds")
def bad_graph_fault():
    """A kernel inside a CUDA graph fails an assertion when the graph is replayed with other indices."""
    import torch

    table, indices, graph = (
        torch.ones(10, device="cuda"),
        torch.zeros(4, dtype=int, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    table[indices]
    with torch.cuda.graph(graph):
        picked = table[indices]
    indices += 99
    torch.cuda.synchronize()
    graph.replay()
    print(picked.cpu())
