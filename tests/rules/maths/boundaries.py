"""A job that calls cuFFT and cuSOLVER on both sides of each limit. It needs a GPU, and allocates next to nothing."""

import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p

fft, solver = ctypes.CDLL("libcufft.so.12"), ctypes.CDLL("libcusolver.so.12")
C2C, R2C, C2R = 0x29, 0x2A, 0x2C
FLOAT, DOUBLE, HALF, COMPLEX_FLOAT, COMPLEX_DOUBLE, COMPLEX_HALF, BFLOAT, COMPLEX_BFLOAT = 0, 1, 2, 4, 5, 6, 14, 15


def with_plan(make):
    plan, size = c_int(), c_size_t()
    fft.cufftCreate(byref(plan))
    fft.cufftSetAutoAllocation(plan, 0)
    make(plan, byref(size))
    fft.cufftDestroy(plan)


def many(sizes, batch=1, kind=C2C, embed=None, stride=1, rank=None):
    n, held = (c_int * 4)(*sizes), embed and (c_int * 4)(*embed)
    layout = held, stride, 1 << 12, held, stride, 1 << 12
    rank = len(sizes) if rank is None else rank
    with_plan(lambda plan, size: fft.cufftMakePlanMany(plan, rank, n, *layout, kind, batch, size))


def typed(sizes, batch=1, types=(COMPLEX_FLOAT,) * 3):
    n, one = (c_int64 * 4)(*sizes), c_int64(1)
    layout = None, one, one, types[0], None, one, one, types[1]
    with_plan(lambda plan, size: fft.cufftXtMakePlanMany(plan, len(sizes), n, *layout, c_int64(batch), size, types[2]))


def plans():
    for count in (-1, 0, 1):
        many([64], count)
        many([count])
        many([8, count])
        typed([64], count)
        typed([count, 8])
        with_plan(lambda plan, size, count=count: fft.cufftMakePlan1d(plan, 64, C2C, count, size))
        with_plan(lambda plan, size, count=count: fft.cufftMakePlan2d(plan, 8, count, C2C, size))
        with_plan(lambda plan, size, count=count: fft.cufftMakePlan3d(plan, count, 8, 8, C2C, size))
        fft.cufftPlan1d(byref(c_int()), count, C2C, 1)
        many([64], embed=[64], stride=count)
    for rank in (0, 3, 4):
        many([4, 4, 4, 4], rank=rank)
    typed([4, 4, 4, 4])
    many([64], kind=7)
    for embed in ([8, 7], [8, 8], [7, 8], [8, 5], [8, 4]):
        many([8, 8], embed=embed)
        many([8, 8], embed=embed, kind=R2C)
    for small in (COMPLEX_HALF, COMPLEX_BFLOAT):
        for sizes in ([64], [96], [64, 48], [1], [2]):
            typed(sizes, types=(small,) * 3)
    for types in (
        (FLOAT, COMPLEX_FLOAT, COMPLEX_FLOAT),
        (FLOAT, COMPLEX_DOUBLE, COMPLEX_DOUBLE),
        (FLOAT, FLOAT, FLOAT),
    ):
        typed([64], types=types)
    for size, batch in ((1 << 16, 1 << 15), (1 << 16, 1 << 17), (131, 1 << 26), (127, 1 << 26), (400, 1 << 24)):
        many([size], batch)
        typed([size], batch)
    for size in (1 << 31, 1 << 32, 1 << 33, (1 << 32) + 1, 131 << 26, 127 << 26):
        typed([size])


def workspaces():
    handle, params, size, other = c_void_p(), c_void_p(), c_size_t(), c_size_t()
    jacobi, svd, wide, sizes = c_void_p(), c_void_p(), c_int64, (byref(size), byref(other))
    solver.cusolverDnCreate(byref(handle))
    solver.cusolverDnCreateParams(byref(params))
    solver.cusolverDnCreateSyevjInfo(byref(jacobi))
    solver.cusolverDnCreateGesvdjInfo(byref(svd))
    for n in (0, 1000, 20000, 23169, 23171, 26733, 26734, 32766, 32768, 46340, 46341, 70000):
        solver.cusolverDnSsyevd_bufferSize(handle, 1, 0, n, None, n or 1, None, byref(size))
        matrix = wide(n), FLOAT, None, wide(n or 1), FLOAT, None, FLOAT
        solver.cusolverDnXsyevd_bufferSize(handle, params, 1, 0, *matrix, *sizes)
        solver.cusolverDnXsyevBatched_bufferSize(handle, params, 1, 0, *matrix, *sizes, wide(1))
        solver.cusolverDnSgesvd_bufferSize(handle, n, n, byref(size))
        solver.cusolverDnSgesvdj_bufferSize(
            handle, 1, 0, 1024, n, None, 1024, None, None, 1024, None, n, byref(size), svd
        )
    for batch in (1000, 30000, 70000, 1 << 20, 1 << 22):
        for n in (4, 32):
            solver.cusolverDnSsyevjBatched_bufferSize(handle, 1, 0, n, None, n, None, byref(size), jacobi, batch)
            matrix = wide(n), FLOAT, None, wide(n), FLOAT, None, FLOAT
            solver.cusolverDnXsyevBatched_bufferSize(handle, params, 1, 0, *matrix, *sizes, wide(batch))
    for n, leading in ((64, 63), (64, 64), (-1, 1)):
        solver.cusolverDnSsyevd_bufferSize(handle, 1, 0, n, None, leading, None, byref(size))
        solver.cusolverDnSpotrf_bufferSize(handle, 0, n, None, leading, byref(size))
        solver.cusolverDnSgetrf_bufferSize(handle, n, 8, None, leading, byref(size))


if __name__ == "__main__":
    plans()
    workspaces()
