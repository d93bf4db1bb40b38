#include "tracestat/summary.hpp"

#include <cmath>
#include <cstdio>
#include <map>

#include "tracestat/moments.hpp"

namespace tracestat {

std::string format_duration(double microseconds) {
    char text[32];
    if (microseconds < 1e3) {
        std::snprintf(text, sizeof text, "%.1f us", microseconds);
    } else if (microseconds < 1e6) {
        std::snprintf(text, sizeof text, "%.1f ms", microseconds / 1e3);
    } else {
        std::snprintf(text, sizeof text, "%.1f s", microseconds / 1e6);
    }
    return text;
}

std::string summarize(const std::vector<Dispatch>& trace) {
    std::map<std::string, Moments<double>> kernels;
    for (const Dispatch& dispatch : trace) {
        kernels[dispatch.kernel].add(dispatch.microseconds);
    }
    std::string text;
    for (const auto& [kernel, moments] : kernels) {
        text += kernel + ": " + std::to_string(moments.count()) + " x " + format_duration(moments.mean());
        if (moments.count() > 1) {
            text += " +- " + format_duration(std::sqrt(moments.variance()));
        }
        text += '\n';
    }
    return text;
}

}  // namespace tracestat
