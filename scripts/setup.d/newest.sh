# shellcheck shell=bash
# The newest releases that the rules have been held against. None of them needs a GPU to load.

wheels cudnn-newest nvidia-cudnn-cu13==9.29.0.40
wheels cublas-newest nvidia-cublas==13.11.0.59
wheels cuda-newest nvidia-cuda-runtime==13.5.76

needs newest cudnn-newest cublas-newest cuda-newest
