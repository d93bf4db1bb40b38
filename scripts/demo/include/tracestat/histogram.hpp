#pragma once

#include <cstddef>
#include <vector>

namespace tracestat {

// Equal bins over [low, high). Values outside go to the first or the last bin.
class Histogram {
public:
    Histogram(double low, double high, std::size_t bins);

    void add(double value);
    void merge(const Histogram& other);

    // The upper edge of the bin that holds the given share of the values.
    double quantile(double share) const;

    const std::vector<unsigned>& counts() const { return counts_; }

private:
    double low_;
    double width_;
    std::vector<unsigned> counts_;
};

}  // namespace tracestat
