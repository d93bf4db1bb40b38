#include "tracestat/trace.hpp"

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace tracestat {

Dispatch parse_dispatch(const std::string& line) {
    const std::size_t space = line.rfind(' ');
    if (space == std::string::npos || space == 0) {
        throw std::runtime_error("expected a name and a time: " + line);
    }
    const char* number = line.c_str() + space + 1;
    char* end = nullptr;
    const double microseconds = std::strtod(number, &end);
    if (end == number || *end != '\0' || microseconds < 0) {
        throw std::runtime_error("bad time: " + line);
    }
    return {line.substr(0, space), microseconds};
}

std::vector<Dispatch> read_trace(const std::string& path) {
    std::ifstream file(path);
    if (!file) {
        throw std::runtime_error("cannot open " + path);
    }
    std::vector<Dispatch> trace;
    for (std::string line; std::getline(file, line);) {
        if (!line.empty() && line[0] != '#') {
            trace.push_back(parse_dispatch(line));
        }
    }
    return trace;
}

void write_trace(const std::string& path, const std::vector<Dispatch>& trace) {
    std::ofstream file(path);
    file << "# kernel microseconds\n";
    for (const Dispatch& dispatch : trace) {
        file << dispatch.kernel << ' ' << dispatch.microseconds << '\n';
    }
    if (!file.flush()) {
        throw std::runtime_error("cannot write " + path);
    }
}

std::vector<Dispatch> synthetic_trace(unsigned length) {
    const Dispatch typical[] = {{"copy", 20}, {"gemm", 4000}, {"reduce", 150}};
    std::vector<Dispatch> trace;
    for (unsigned i = 0; i < length; ++i) {
        Dispatch dispatch = typical[i % 3];
        dispatch.microseconds *= 0.9 + 0.05 * (i % 5);
        trace.push_back(dispatch);
    }
    return trace;
}

}  // namespace tracestat
