// One source for hipcc and nvcc, whose runtime calls differ only in their prefix.

#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

#include <stdexcept>

#include "tracestat/device.hpp"

namespace tracestat {
namespace {

void check(GPU(Error_t) status) {
    if (status != GPU(Success)) {
        throw std::runtime_error(GPU(GetErrorString)(status));
    }
}

template <typename T>
struct Buffer {
    explicit Buffer(const std::vector<T>& contents) {
        check(GPU(Malloc)(&data, contents.size() * sizeof(T)));
        check(GPU(Memcpy)(data, contents.data(), contents.size() * sizeof(T), GPU(MemcpyHostToDevice)));
    }
    Buffer(const Buffer&) = delete;
    ~Buffer() { static_cast<void>(GPU(Free)(data)); }

    T* data = nullptr;
};

__device__ unsigned bin_of(double position, unsigned bins) {
    if (position < 0) {
        return 0;
    }
    return position >= bins ? bins - 1 : static_cast<unsigned>(position);
}

__global__ void count_bins(const double* values, size_t length, double low, double width, unsigned* counts,
                           unsigned bins) {
    const size_t step = static_cast<size_t>(gridDim.x) * blockDim.x;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < length; i += step) {
        atomicAdd(&counts[bin_of((values[i] - low) / width, bins)], 1u);
    }
}

}  // namespace

int device_count() {
    int count = 0;
    return GPU(GetDeviceCount)(&count) == GPU(Success) ? count : 0;
}

std::vector<unsigned> device_histogram(const std::vector<double>& values, double low, double high, unsigned bins) {
    std::vector<unsigned> counts(bins);
    const Buffer<double> input(values);
    const Buffer<unsigned> output(counts);
    count_bins<<<64, 256>>>(input.data, values.size(), low, (high - low) / bins, output.data, bins);
    check(GPU(GetLastError)());
    check(GPU(Memcpy)(counts.data(), output.data, bins * sizeof(unsigned), GPU(MemcpyDeviceToHost)));
    return counts;
}

}  // namespace tracestat
