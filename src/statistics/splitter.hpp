#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "uprobe-count/pairing/call_expression.hpp"
#include "uprobe-count/statistics/query.hpp"

namespace upc::statistics {

// Gives each call its keys for Query::by. An attribute that is a whole key hides a value of the
// same name, since `--by pid` must mean the same for every row.
class Splitter {
public:
    explicit Splitter(const Query& query);

    void preview(const model::Part& part);
    // Fails for a key that makes sense neither for this part nor for an earlier one.
    Result<> use_part(const model::Part& part, bool raw);

    [[nodiscard]] bool needs_values() const;
    [[nodiscard]] std::vector<filter::Condition> outer_uses() const;
    // Ranks and CPUs are few by nature, and a report by them should leave none out.
    [[nodiscard]] bool is_bounded() const;

    // The result lasts until the next call.
    const std::vector<model::Value>& keys_of(const pairing::Call& call);

private:
    struct Key {
        pairing::GivenExpression expression;
        std::optional<pairing::Attribute> attribute;  // which then stands for the expression
    };

    std::vector<Key> keys_;

    std::set<std::string> recorded_;
    const model::Plan* plan_ = nullptr;
    std::vector<model::Value> values_;
};

}  // namespace upc::statistics
