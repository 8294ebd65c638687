// A whole program. Its third launch is given a pointer that is one byte off.
#include <cstdio>

__global__ void smooth(float *cells) {
    cells[threadIdx.x] = 0.5f * (cells[threadIdx.x] + cells[threadIdx.x + 1]);
}

int main() {
    float *cells;
    cudaMalloc(&cells, 4096);
    for (int step = 0; step < 4; step++) {
        smooth<<<4, 64>>>(cells);
        smooth<<<4, 64>>>((float *)((char *)cells + (step == 2))); // culprit
        smooth<<<4, 64>>>(cells + 64);
    }
    cudaError_t status = cudaDeviceSynchronize();
    puts(cudaGetErrorString(status));
    return status != cudaSuccess;
}
