// Finds the median time of a trace's dispatches, on four threads.

#include <cstdio>

#include "tracestat/histogram.hpp"
#include "tracestat/parallel.hpp"
#include "tracestat/summary.hpp"

int main() {
    std::vector<double> times;
    for (const tracestat::Dispatch& dispatch : tracestat::synthetic_trace(3000)) {
        times.push_back(dispatch.microseconds);
    }
    const auto histogram = tracestat::parallel_reduce(times, tracestat::Histogram(0, 5000, 50), 4);
    std::printf("median below %s\n", tracestat::format_duration(histogram.quantile(0.5)).c_str());
}
