#pragma once

#include <cstdint>

#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Adds up values. Integers are exact to 127 bits, and a sum beyond that becomes a float.
class Sum {
public:
    // Does nothing with one that is unavailable, or no number.
    void add(const model::Value& value);
    void merge(const Sum& other);
    void pack(recording::Archive& archive) { archive(exact_, rest_, losses_, count_, has_rest_); }

    [[nodiscard]] std::uint64_t count() const { return count_; }
    [[nodiscard]] model::Value total() const;
    [[nodiscard]] double mean() const { return static_cast<double>(real() / count_); }
    [[nodiscard]] long double real() const { return static_cast<long double>(exact_) + rest_; }
    // For a row with so many calls. `is_expected`: whether they should have had values.
    [[nodiscard]] SumSummary summary(Statistic calls, bool is_expected) const;

private:
    void add_exact(model::Integer number);

    model::Integer exact_ = 0;
    long double rest_ = 0;
    long double losses_ = 0;  // the sizes of the values below zero
    std::uint64_t count_ = 0;
    bool has_rest_ = false;
};

}  // namespace upc::statistics
