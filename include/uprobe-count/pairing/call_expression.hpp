// Expressions over calls: over their recorded values, and what every call has beside those.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

// Those from `duration` on are times, which are known only when a call ends.
enum class Attribute : std::uint8_t {
    pid,
    tid,
    comm,
    cpu,
    rank,
    depth,
    goroutine,
    caller,
    probe,
    duration,
    self,
    running,
    blocked,
    waiting
};

std::optional<Attribute> attribute_named(std::string_view name);
// False for a caller or a goroutine that no site records.
bool is_recorded_in(const model::Plan& plan, Attribute attribute);
model::Value attribute_of(const Call& call, Attribute attribute, const model::Plan& plan, bool raw);

// An expression for the calls of one part. It decodes only the values that it names.
//
// A recorded value hides an attribute of the same name. In a condition it does so in its own row.
// In a key or a sum it does so in all, since a column must mean one thing.
class CallExpression {
public:
    CallExpression(filter::Condition expression, const model::Plan& plan, bool raw,
                   filter::Use use = filter::Use::condition);

    [[nodiscard]] bool holds(const Call& call) const;
    [[nodiscard]] model::Value evaluate(const Call& call) const;

    // Whether the row's calls have all that it names.
    [[nodiscard]] bool applies_to(model::RowIndex row) const { return sources_of(row).has_all; }
    // What holds() will say of a call that has only begun, if nothing that follows can change it.
    [[nodiscard]] std::optional<bool> holds_from_entry(const Call& call) const;
    [[nodiscard]] bool may_hold_in_rank(std::int64_t rank) const;
    // What holds() says of all the row's calls, if the name of their probe settles that.
    [[nodiscard]] std::optional<bool> holds_in_row(model::RowIndex row) const;

private:
    // Where the calls of one row have what it names.
    struct Sources {
        std::vector<std::size_t> keys;
        std::vector<Attribute> attributes;
        bool has_all = true;
    };

    [[nodiscard]] const Sources& sources_of(model::RowIndex row) const;
    [[nodiscard]] bool is_recorded(std::string_view name) const;
    [[nodiscard]] const std::vector<model::Value>& values_of(const Call& call) const;

    filter::Condition expression_;
    const model::Plan& plan_;
    bool raw_;
    std::vector<std::string> names_;
    std::vector<Attribute> attributes_;  // that those may stand for
    std::vector<std::string> outer_names_;
    mutable std::vector<std::optional<Sources>> sources_;  // by row
    mutable std::vector<model::Value> values_;
};

// An expression as the user gave it, for one part after another. It need make sense for only one.
class GivenExpression {
public:
    GivenExpression(std::string text, filter::Use use)
        : text_(std::move(text)), use_(use), parsed_(filter::parse_text(text_)) {}

    [[nodiscard]] const std::string& text() const { return text_; }
    // Each outer() in it, those inside others too.
    [[nodiscard]] std::vector<filter::Condition> outer_uses() const;

    void preview(const model::Part& part);
    // Also after the part has changed.
    Result<> use_part(const model::Part& part, bool raw);
    // For the part in use.
    const CallExpression* operator->() const { return &*bound_; }

private:
    std::string text_;
    filter::Use use_;
    Result<filter::Condition> parsed_;
    bool checked_ = false;
    std::optional<CallExpression> bound_;
};

}  // namespace upc::pairing
