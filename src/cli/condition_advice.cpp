#include "condition_advice.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

using filter::Condition;

// A probe alone takes about this long, so a smaller limit was hardly meant in nanoseconds.
constexpr double least_likely_ns = 1000;

void check_time_unit(const Condition& literal, const ConditionAdvice::Warn& warn) {
    const std::string_view typed = literal.span.covered();
    if (typed.find_first_not_of("0123456789.") != std::string_view::npos) return;
    const model::Value& value = literal.literal;
    const double time_ns = value.kind == model::Value::Kind::floating
                               ? value.floating
                               : static_cast<double>(value.integer);
    if (time_ns == 0 || time_ns >= least_likely_ns) return;
    warn(error("in --where, a time without a unit is in nanoseconds")
             .at(literal.span)
             .hint(fmt::format("did you mean {0}ms? The units are ns, us, ms and s", typed)));
}

void check_probe_name(const Condition& literal, const std::set<std::string>& probes,
                      const ConditionAdvice::Warn& warn) {
    const std::string& name = literal.literal.text;
    if (literal.literal.kind != model::Value::Kind::string || probes.contains(name)) return;
    warn(error("no probe is named '{}'", name)
             .at(literal.span)
             .hint(did_you_mean(name, std::vector(probes.begin(), probes.end()))
                       .value_or("write the whole name, as `report --all` lists it")));
}

}  // namespace

void ConditionAdvice::preview(const model::Part& part) {
    for (const model::Row& row : part.plan.rows) {
        probes_.insert(row.name);
        value_keys_.insert(row.value_keys.begin(), row.value_keys.end());
    }
}

Result<> ConditionAdvice::begin_part(const pairing::PartState& state) {
    if (where_.empty() || std::exchange(has_checked_, true)) return {};
    preview(*state.part);
    const Result<Condition> condition = filter::parse_text(where_);
    if (condition) examine(*condition);
    return {};
}

void ConditionAdvice::examine(const Condition& condition) const {
    for (const Condition& operand : condition.operands) examine(operand);
    if (!condition.is_comparison()) return;
    using Kind = Condition::Kind;
    const auto name = std::ranges::find(condition.operands, Kind::name, &Condition::kind);
    const auto literal = std::ranges::find(condition.operands, Kind::literal, &Condition::kind);
    if (name == condition.operands.end() || literal == condition.operands.end()) return;
    if (value_keys_.contains(name->name)) return;  // the program's own `self`, say
    if (pairing::attribute_named(name->name) >= pairing::Attribute::duration)
        check_time_unit(*literal, warn_);
    const bool is_equality = condition.kind == Kind::equal || condition.kind == Kind::not_equal;
    if (name->name == "probe" && is_equality) check_probe_name(*literal, probes_, warn_);
}

}  // namespace upc::cli
