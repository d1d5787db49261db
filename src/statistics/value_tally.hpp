#pragma once

#include <string>
#include <unordered_map>

#include "sum.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Appends bytes that are the same for two values exactly when they show the same.
void append_identity(std::string& text, const model::Value& value);

// Summarises one recorded value over many calls.
class ValueTally {
public:
    void add(model::Value value);
    // Its calls count as the later ones.
    void merge(const ValueTally& other);
    void pack(recording::Archive& archive);
    [[nodiscard]] const std::string& key() const { return summary_.key; }
    [[nodiscard]] ValueSummary summary() const;

private:
    void count(const model::Value& value);
    void widen_range(const model::Value& value);

    ValueSummary summary_;
    Sum sum_;
    std::unordered_map<std::string, ValueCount> counts_;
    std::string identity_;
};

}  // namespace upc::statistics
