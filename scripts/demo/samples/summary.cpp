// Summarizes a trace that is held in memory.

#include <cstdio>

#include "tracestat/summary.hpp"

int main() {
    std::fputs(tracestat::summarize({{"load", 310}, {"load", 290}, {"train", 2.5e6}}).c_str(), stdout);
}
