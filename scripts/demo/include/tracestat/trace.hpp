#pragma once

#include <string>
#include <vector>

namespace tracestat {

// One line of a trace: `NAME MICROSECONDS`.
struct Dispatch {
    std::string kernel;
    double microseconds;
};

Dispatch parse_dispatch(const std::string& line);
std::vector<Dispatch> read_trace(const std::string& path);
void write_trace(const std::string& path, const std::vector<Dispatch>& trace);

// A repeatable trace of three kernels.
std::vector<Dispatch> synthetic_trace(unsigned length);

}  // namespace tracestat
