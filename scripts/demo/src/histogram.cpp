#include "tracestat/histogram.hpp"

#include <stdexcept>

namespace tracestat {

Histogram::Histogram(double low, double high, std::size_t bins) : low_(low), width_(0), counts_(bins) {
    if (bins == 0 || high <= low) {
        throw std::invalid_argument("a histogram needs a bin and a range");
    }
    width_ = (high - low) / static_cast<double>(bins);
}

void Histogram::add(double value) {
    const double position = (value - low_) / width_;
    if (position < 0) {
        ++counts_.front();
    } else if (position >= static_cast<double>(counts_.size())) {
        ++counts_.back();
    } else {
        ++counts_[static_cast<std::size_t>(position)];
    }
}

void Histogram::merge(const Histogram& other) {
    if (other.counts_.size() != counts_.size()) {
        throw std::invalid_argument("histograms differ in their bins");
    }
    for (std::size_t bin = 0; bin < counts_.size(); ++bin) {
        counts_[bin] += other.counts_[bin];
    }
}

double Histogram::quantile(double share) const {
    double total = 0;
    for (unsigned count : counts_) {
        total += count;
    }
    double seen = 0;
    for (std::size_t bin = 0; bin < counts_.size(); ++bin) {
        seen += counts_[bin];
        if (seen >= share * total) {
            return low_ + width_ * static_cast<double>(bin + 1);
        }
    }
    throw std::domain_error("a share lies between 0 and 1");
}

}  // namespace tracestat
