# shellcheck shell=bash
# Real NVIDIA libraries and headers. None of them needs a GPU to load.

system_has_cudnn9() { has_library libcudnn.so.9 && has_toolkit_header cudnn_version.h 'define CUDNN_MAJOR 9'; }
system_has_cublas13() { has_library libcublas.so.13 && has_toolkit_header cublas_api.h 'define CUBLAS_VER_MAJOR 13'; }

wheels cudnn8 nvidia-cudnn-cu12==8.9.7.29
wheels cudnn9 nvidia-cudnn-cu13==9.19.0.56
unless cudnn9 system_has_cudnn9

wheels cublas11 nvidia-cublas-cu11==11.11.3.6
wheels cublas12 nvidia-cublas-cu12==12.4.5.8
wheels cublas13 nvidia-cublas==13.1.0.3
unless cublas13 system_has_cublas13

wheels cuda12 nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-nvcc-cu12==12.9.86
wheels cuda13 nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85
unless cuda13 has_toolkit_header cuda.h 'define CUDA_VERSION 13'

conda driver --no-deps cuda-compat-impl=595.45.04

needs test cudnn8 cudnn9 cublas11 cublas12 cublas13 cuda12 cuda13 driver

# The demo takes any cuDNN that the system has, and needs no header.
needs demo build
package demo python3 has_command python3
probe has_library libcudnn.so.9 || probe has_library libcudnn.so.8 || needs demo cudnn9

# The newest releases that the rules have been held against.
wheels cudnn-newest nvidia-cudnn-cu13==9.29.0.40
wheels cublas-newest nvidia-cublas==13.11.0.59
wheels cuda-newest nvidia-cuda-runtime==13.5.76
wheels cuda11 nvidia-cuda-runtime-cu11==11.8.89
wheels compilers13 nvidia-cuda-nvrtc==13.0.88 nvidia-nvjitlink==13.0.88
unless compilers13 has_library libnvJitLink.so.13
needs test cudnn-newest cublas-newest cuda-newest cuda11 compilers13

# What `make api-table` reads: whatever is newest today, and the releases whose functions must still fit the table.
wheels headers-newest nvidia-cudnn-cu13 nvidia-nccl-cu13 nvidia-cuda-{runtime,crt,cccl,nvrtc,profiler-api} \
    nvidia-{cublas,cufft,cusolver,cusparse,nvjitlink}
wheels headers-12 nvidia-cuda-runtime-cu12==12.4.127 nvidia-cuda-nvcc-cu12==12.4.131 nvidia-{cublas,cufft,cusolver,cusparse}-cu12
wheels headers-11 nvidia-cuda-{runtime,nvcc,nvrtc}-cu11 nvidia-{cublas,cufft,cusolver,cusparse,nccl}-cu11
