// A C++ extension with no framework's headers, so that it compiles in seconds. Python calls it through ctypes.
namespace routing {
template <typename Value> __global__ void gather_experts(const Value *table, const long *expert, Value *out) {
    long row = expert[blockIdx.x];
    out[blockIdx.x * blockDim.x + threadIdx.x] = table[row * blockDim.x + threadIdx.x];
}
} // namespace routing

extern "C" void route(const float *table, const long *expert, float *out, int rows, int width) {
    routing::gather_experts<<<rows, width>>>(table, expert, out);
}
