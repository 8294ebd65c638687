"""Jobs that fail in cuFFT, cuSOLVER, cuSPARSE, NVRTC or the runtime."""

from .common import cause, raw_kernel


@cause("cufft.empty", "batch", "0")
def bad_fft_empty():
    """A mask selects no row, so the transform has a batch of 0."""
    import torch

    signals = torch.randn(32, 400, device="cuda")
    print(torch.fft.rfft(signals[signals[:, 0] > 100]).sum())


@cause("cusolver.too-large", "50,000")
def bad_svd_full():
    """A full SVD of a 1,024 x 50,000 weight needs a square factor of 2.5e9 elements. GaLore#7"""
    import torch

    print(torch.linalg.svd(torch.randn(1024, 50000, device="cuda"))[1].sum())


@cause("cusolver.too-large", "batch")
def bad_eigh_batch():
    """Millions of small matrices overflow the workspace's size. cupy#7261"""
    import cupy

    print(cupy.linalg.eigh(cupy.tile(cupy.eye(4, dtype="f"), (5_000_000, 1, 1)))[0].sum())


@cause("cusparse.product", "cusparseSpGEMM")
def bad_sparse_product():
    """The product of two sparse matrices has billions of intermediate terms. cupy#7699"""
    import torch

    matrix = (torch.arange(5001 * 5001, device="cuda").view(5001, 5001) % 5 == 0).float().to_sparse_csr()
    print((matrix @ matrix).values().sum())


@cause("compiler.log", "undefined")
def bad_kernel_source():
    """A kernel that is compiled at run time uses a name that it never declares."""
    kernel, values = raw_kernel("p[row] = 1;")
    kernel((1,), (8,), (values,))


@cause("compiler.log", "gpu-architecture")
def bad_compiler_architecture():
    """NVRTC is asked for an architecture that it does not know, as on a GPU newer than itself. GeneFace#278"""
    import cupy

    cupy.cuda.compiler._NVRTCProgram("__global__ void empty() {}").compile(("-arch=compute_990",))


@cause("runtime.unchecked", "cudaHostRegister")
def bad_unchecked():
    """A buffer is pinned twice and nobody checks, so the next kernel takes the blame. checkpoint-engine#67"""
    import torch

    buffer, values = torch.empty(1 << 22), torch.ones(64, device="cuda")
    for _ in range(2):
        torch.cuda.cudart().cudaHostRegister(buffer.data_ptr(), buffer.nbytes, 0)
        print(values.exp().sum())
