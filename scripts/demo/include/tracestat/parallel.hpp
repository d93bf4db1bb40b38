#pragma once

#include <cstddef>
#include <thread>
#include <vector>

namespace tracestat {

// Gives each thread a slice of the values and a copy of `empty`, then merges the copies in order.
template <typename Accumulator, typename Value>
Accumulator parallel_reduce(const std::vector<Value>& values, const Accumulator& empty, std::size_t threads) {
    if (threads == 0) {
        threads = 1;
    }
    std::vector<Accumulator> parts(threads, empty);
    std::vector<std::thread> workers;
    for (std::size_t part = 0; part < threads; ++part) {
        workers.emplace_back([&, part] {
            const std::size_t end = values.size() * (part + 1) / threads;
            for (std::size_t i = values.size() * part / threads; i < end; ++i) {
                parts[part].add(values[i]);
            }
        });
    }
    Accumulator total = empty;
    for (std::size_t part = 0; part < threads; ++part) {
        workers[part].join();
        total.merge(parts[part]);
    }
    return total;
}

}  // namespace tracestat
