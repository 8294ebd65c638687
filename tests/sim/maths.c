// The simulated cuFFT, cuSOLVER and cuSPARSE, which are one file under three names. They judge no argument.
#include "tests/sim/runtime.h"

VERSION_PROPERTY(cufftGetProperty, 4)
VERSION_PROPERTY(cusolverGetProperty, 3)
VERSION_PROPERTY(cusparseGetProperty, 3)

SCRIPTED(cufftPlan1d)
SCRIPTED(cusolverDnSsyevd)
SCRIPTED(cusolverDnSsyevd_bufferSize)
SCRIPTED(cusparseSpGEMM_compute)
