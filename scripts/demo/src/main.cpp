#include <cstdio>
#include <exception>
#include <string>

#include "tracestat/summary.hpp"
#include "tracestat/trace.hpp"

namespace {

const char* const usage = "usage: tracestat record FILE | summarize FILE | --help\n";

int run(const std::string& command, const char* path) {
    if (command == "--help") {
        std::fputs(usage, stdout);
    } else if (command == "record" && path != nullptr) {
        tracestat::write_trace(path, tracestat::synthetic_trace(300));
    } else if (command == "summarize" && path != nullptr) {
        std::fputs(tracestat::summarize(tracestat::read_trace(path)).c_str(), stdout);
    } else {
        std::fputs(usage, stderr);
        return 2;
    }
    return 0;
}

}  // namespace

int main(int argc, char** argv) {
    try {
        return run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : nullptr);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "tracestat: %s\n", error.what());
        return 1;
    }
}
