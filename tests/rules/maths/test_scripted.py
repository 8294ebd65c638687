"""Failures of the maths libraries that no fixture has, on simulated libraries."""

from rules.scenes import fires, scenes, spares

PLAN = "context(); cufft.cufftPlan1d(byref(c_int()), 64, 0x29, 1)"
DECOMPOSE = "cusolver.cusolverDnSsyevd{}(1, 1, 0, 64, None, 64, None, None, 0, None)"
MULTIPLY = "cusparse.cusparseSpGEMM_compute(*[0] * 13)"
SOLVER, SPARSE = {"versions": {"cusolver": "12.0.4"}}, {"versions": {"cusparse": "12.6.3"}}
OLD_FFT = {"versions": {"cufft": "10.7.2"}, "faults": "cufftPlan1d=5"}

test_maths = scenes(
    fires("cufft.new-gpu", PLAN, "10.7.2", "8.9", grade="likely", cc="8.9", **OLD_FFT),
    spares("cufft.new-gpu", PLAN, cc="8.6", **OLD_FFT),
    spares("cufft.new-gpu", PLAN, cc="8.9", versions={"cufft": "10.9.0"}, faults="cufftPlan1d=5"),
    fires("cusolver.values", DECOMPOSE.format(""), "NaN", grade="likely", faults="cusolverDnSsyevd=6", **SOLVER),
    spares("cusolver.values", DECOMPOSE.format("_bufferSize"), faults="cusolverDnSsyevd_bufferSize=6", **SOLVER),
    fires("cusparse.product", MULTIPLY, "too many", grade="likely", faults="cusparseSpGEMM_compute=11", **SPARSE),
    spares("cusparse.product", MULTIPLY, faults="cusparseSpGEMM_compute=3", **SPARSE),
)
