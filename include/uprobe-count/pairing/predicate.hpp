#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

// What every call has, beside its recorded values.
enum class Attribute : std::uint8_t {
    pid,
    tid,
    comm,
    cpu,
    rank,
    caller,
    probe,
    duration,
    self,
    depth
};

std::optional<Attribute> attribute_named(std::string_view name);
model::Value attribute_of(const Call& call, Attribute attribute, const model::Plan& plan, bool raw);

// A condition on the calls of one part. It decodes only the values that it names. A recorded value
// hides an attribute of the same name.
class Predicate {
public:
    Predicate(filter::Condition condition, const model::Plan& plan, bool raw);

    // Refuses names that no row has, and comparisons that could never hold.
    static Result<> check(const filter::Condition& condition, const model::Part& part);

    [[nodiscard]] bool holds(const Call& call) const;
    [[nodiscard]] bool may_hold_in_rank(std::int64_t rank) const;

private:
    filter::Condition condition_;
    const model::Plan& plan_;
    bool raw_;
    std::vector<Attribute> attributes_;
    std::vector<std::string> names_;
    mutable std::vector<model::Value> values_;
};

}  // namespace upc::pairing
