#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

inline bool has_key(const model::Row& row, std::string_view key) {
    return std::ranges::any_of(row.value_keys,
                               [&](const std::string& own) { return filter::same_key(own, key); });
}

// Turns the keys at either end of a span into bytes that are equal if the keys are. The two ends
// seldom agree on a type, so an integer, an enumerator and a pointer are all just numbers.
class SpanKeys {
public:
    SpanKeys(const model::Plan& plan, const ValueReader& reader, const model::SpanEnds& ends);

    // False if a key was not read whole. `names` are those of the end that the call is at.
    bool append(std::string& identity, const model::Plan& plan, const Call& call,
                const std::vector<std::string>& names) const;

private:
    std::vector<bool> by_address_;  // a string's characters are not what is meant
};

}  // namespace upc::pairing
