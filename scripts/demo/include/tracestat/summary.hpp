#pragma once

#include <string>
#include <vector>

#include "tracestat/trace.hpp"

namespace tracestat {

// One line per kernel: its calls, mean time and spread.
std::string summarize(const std::vector<Dispatch>& trace);

std::string format_duration(double microseconds);

}  // namespace tracestat
