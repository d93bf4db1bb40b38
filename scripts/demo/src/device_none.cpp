// Compiled in place of device_gpu.cu where there is no GPU compiler.

#include <stdexcept>

#include "tracestat/device.hpp"

namespace tracestat {

int device_count() {
    return 0;
}

std::vector<unsigned> device_histogram(const std::vector<double>&, double, double, unsigned) {
    throw std::runtime_error("this build has no GPU kernel");
}

}  // namespace tracestat
