// Runs the one case that the argument names.

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tracestat/device.hpp"
#include "tracestat/histogram.hpp"
#include "tracestat/moments.hpp"
#include "tracestat/parallel.hpp"
#include "tracestat/summary.hpp"
#include "tracestat/trace.hpp"

#define CHECK(condition) check(condition, #condition, __LINE__)

using namespace tracestat;

namespace {

constexpr int skipped = 77;

void check(bool holds, const char* condition, int line) {
    if (!holds) {
        std::fprintf(stderr, "unit_tests.cpp:%d: failed: %s\n", line, condition);
        std::exit(1);
    }
}

template <typename Action>
bool throws(Action action) {
    try {
        action();
    } catch (const std::exception&) {
        return true;
    }
    return false;
}

bool near(double a, double b) {
    return std::fabs(a - b) < 1e-4;
}

std::vector<double> ramp(unsigned length) {
    std::vector<double> values;
    for (unsigned i = 0; i < length; ++i) {
        values.push_back(i);
    }
    return values;
}

void moments_mean() {
    Moments<float> moments;
    CHECK(throws([&] { moments.variance(); }));
    for (float value : {2.0f, 4.0f, 9.0f}) {
        moments.add(value);
    }
    CHECK(near(moments.mean(), 5));
    CHECK(near(moments.variance(), 13));
}

void moments_merge() {
    Moments<double> left, right;
    left.add(2);
    right.add(4);
    right.add(9);
    left.merge(right);
    left.merge(Moments<double>());
    CHECK(left.count() == 3);
    CHECK(near(left.variance(), 13));
}

void histogram_edges() {
    Histogram histogram(0, 10, 5);
    for (double value : {-1.0, 0.0, 2.0, 10.0}) {
        histogram.add(value);
    }
    CHECK((histogram.counts() == std::vector<unsigned>{2, 1, 0, 0, 1}));
    CHECK(throws([] { Histogram(1, 1, 5); }));
}

void histogram_quantile() {
    Histogram histogram(0, 100, 10);
    for (double value : ramp(100)) {
        histogram.add(value);
    }
    CHECK(near(histogram.quantile(0.5), 50));
    CHECK(near(histogram.quantile(0.95), 100));
}

void parallel() {
    const Moments<double> moments = parallel_reduce(ramp(1001), Moments<double>(), 4);
    CHECK(moments.count() == 1001);
    CHECK(near(moments.mean(), 500));
}

void trace_parse() {
    const Dispatch dispatch = parse_dispatch("gemm<float, 4> 12.5");
    CHECK(dispatch.kernel == "gemm<float, 4>");
    CHECK(near(dispatch.microseconds, 12.5));
    CHECK(throws([] { parse_dispatch("gemm"); }));
    CHECK(throws([] { parse_dispatch("gemm fast"); }));
}

void summary_format() {
    CHECK(format_duration(999) == "999.0 us");
    CHECK(summarize({{"copy", 1500}}) == "copy: 1 x 1.5 ms\n");
}

void device() {
    if (device_count() == 0) {
        std::puts("no GPU is visible, or the kernel was not compiled");
        std::exit(skipped);
    }
    const std::vector<double> values = ramp(1 << 20);
    const Histogram host = parallel_reduce(values, Histogram(1024, 1024 + (1 << 19), 64), 2);
    CHECK(device_histogram(values, 1024, 1024 + (1 << 19), 64) == host.counts());
}

const struct {
    const char* name;
    void (*run)();
} cases[] = {
    {"moments-mean", moments_mean},       {"moments-merge", moments_merge},
    {"histogram-edges", histogram_edges}, {"histogram-quantile", histogram_quantile},
    {"parallel-reduce", parallel},        {"trace-parse", trace_parse},
    {"summary-format", summary_format},   {"device-histogram", device},
};

}  // namespace

int main(int argc, char** argv) {
    for (const auto& test : cases) {
        if (argc == 2 && std::strcmp(argv[1], test.name) == 0) {
            test.run();
            return 0;
        }
    }
    std::fputs("usage: unit-tests CASE\n", stderr);
    return 2;
}
