#pragma once

#include <vector>

namespace tracestat {

// The GPUs that this process can see.
int device_count();

// The counts of a Histogram(low, high, bins) over the values, computed on the first visible GPU.
std::vector<unsigned> device_histogram(const std::vector<double>& values, double low, double high, unsigned bins);

}  // namespace tracestat
