#pragma once

#include <string>
#include <vector>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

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
