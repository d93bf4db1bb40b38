#pragma once

#include <cstddef>
#include <stdexcept>

namespace tracestat {

// Mean and variance in one pass, by Welford's method.
template <typename Real>
class Moments {
public:
    void add(Real value) {
        ++count_;
        const Real delta = value - mean_;
        mean_ += delta / static_cast<Real>(count_);
        squares_ += delta * (value - mean_);
    }

    void merge(const Moments& other) {
        if (other.count_ == 0) {
            return;
        }
        const Real share = static_cast<Real>(other.count_) / static_cast<Real>(count_ + other.count_);
        const Real delta = other.mean_ - mean_;
        squares_ += other.squares_ + delta * delta * share * static_cast<Real>(count_);
        mean_ += delta * share;
        count_ += other.count_;
    }

    std::size_t count() const { return count_; }

    Real mean() const { return mean_; }

    Real variance() const {
        if (count_ < 2) {
            throw std::domain_error("a variance needs two values");
        }
        return squares_ / static_cast<Real>(count_ - 1);
    }

private:
    std::size_t count_ = 0;
    Real mean_ = 0;
    Real squares_ = 0;
};

}  // namespace tracestat
