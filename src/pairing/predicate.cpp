#include "uprobe-count/pairing/predicate.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "value_reader.hpp"

namespace upc::pairing {
namespace {

using model::Value;

constexpr auto attribute_names = std::to_array<std::string_view>(
    {"pid", "tid", "comm", "cpu", "rank", "caller", "probe", "duration", "self", "depth"});

Value number(std::optional<std::int64_t> integer) {
    if (!integer) return {.text = "not known"};
    return {.kind = Value::Kind::signed_integer, .integer = *integer};
}

Value text(const std::string& characters) {
    if (characters.empty()) return {.text = "not known"};
    return {.kind = Value::Kind::string, .text = characters};
}

Value time(const Call& call, Elapsed elapsed, bool raw) {
    return call.timed() ? number(elapsed.shown_ns(raw)) : Value{.text = "not timed"};
}

void collect_names(const filter::Condition& condition, std::vector<std::string>& names) {
    if (condition.kind == filter::Condition::Kind::name) names.push_back(condition.name);
    for (const filter::Condition& operand : condition.operands) collect_names(operand, names);
}

// The answer, if this one value settles it.
std::optional<bool> settled_by(const filter::Condition& condition, const Value& known) {
    using Kind = filter::Condition::Kind;
    if (condition.kind == Kind::negation) {
        const std::optional<bool> inner = settled_by(condition.operands.front(), known);
        return inner ? std::optional(!*inner) : std::nullopt;
    }
    if (condition.kind == Kind::all || condition.kind == Kind::any) {
        const bool decisive = condition.kind == Kind::any;
        std::optional<bool> answer = !decisive;
        for (const filter::Condition& operand : condition.operands) {
            const std::optional<bool> own = settled_by(operand, known);
            if (own == decisive) return decisive;
            if (!own) answer.reset();
        }
        return answer;
    }
    std::vector<std::string> names;
    collect_names(condition, names);
    std::erase(names, known.name);
    return names.empty() ? std::optional(filter::holds(condition, {&known, 1})) : std::nullopt;
}

// Only those that the condition names get their shapes, which takes the binary's types.
std::vector<filter::Key> recorded_keys(const filter::Condition& condition,
                                       const model::Part& part) {
    std::vector<filter::Key> keys;
    std::set<std::string_view> listed;
    const ValueReader reader(part);
    for (const model::Site& site : part.plan.sites) {
        for (const model::Action& action : site.actions) {
            for (const model::ActionValue& value : action.values) {
                const std::string& name = part.plan.rows[action.row].value_keys[value.key];
                if (!filter::mentions(condition, name)) continue;
                keys.push_back({name, reader.shape_of(site, value.recipe)});
                listed.insert(name);
            }
        }
    }
    for (const model::Row& row : part.plan.rows) {
        for (const std::string& name : row.value_keys) {
            if (listed.insert(name).second) keys.push_back({name, {}});
        }
    }
    return keys;
}

}  // namespace

std::optional<Attribute> attribute_named(std::string_view name) {
    const auto* found = std::ranges::find(attribute_names, name);
    if (found == attribute_names.end()) return std::nullopt;
    return static_cast<Attribute>(found - attribute_names.begin());
}

Value attribute_of(const Call& call, Attribute attribute, const model::Plan& plan, bool raw) {
    switch (attribute) {
    case Attribute::pid: return number(call.thread->pid);
    case Attribute::tid: return number(call.thread->tid);
    case Attribute::comm: return text(call.thread->comm);
    case Attribute::cpu: return number(call.cpu);
    case Attribute::rank: return number(call.thread->rank);
    case Attribute::caller:
        return text(call.stack && call.stack->caller ? call.stack->caller->text() : "");
    case Attribute::probe: return text(plan.rows[call.row].name);
    case Attribute::duration: return time(call, call.duration, raw);
    case Attribute::self: return time(call, call.self, raw);
    case Attribute::depth: return number(call.depth);
    }
    return {};
}

Predicate::Predicate(filter::Condition condition, const model::Plan& plan, bool raw)
    : condition_(std::move(condition)), plan_(plan), raw_(raw) {
    collect_names(condition_, names_);
    for (const std::string& name : names_) {
        if (const auto attribute = attribute_named(name)) attributes_.push_back(*attribute);
    }
}

Result<> Predicate::check(const filter::Condition& condition, const model::Part& part) {
    std::vector<filter::Key> keys = recorded_keys(condition, part);
    for (const std::string_view name : attribute_names) {
        if (name == "caller" && !model::records_callers(part.plan)) continue;
        const bool is_text = name == "comm" || name == "probe" || name == "caller";
        keys.push_back(
            {std::string(name),
             {is_text ? model::ValueShape::Kind::string : model::ValueShape::Kind::number}});
    }
    return filter::check(condition, keys);
}

bool Predicate::holds(const Call& call) const {
    values_.clear();
    const std::vector<std::string>& keys = plan_.rows[call.row].value_keys;
    for (std::size_t key = 0; key < keys.size(); ++key) {
        const auto is_key = [&](const std::string& name) {
            return filter::same_key(name, keys[key]);
        };
        if (std::ranges::none_of(names_, is_key)) continue;
        if (std::optional<Value> value = call.value(key)) values_.push_back(std::move(*value));
    }
    for (const Attribute attribute : attributes_) {
        const std::string_view name = attribute_names.at(static_cast<std::size_t>(attribute));
        if (std::ranges::find(keys, name) != keys.end()) continue;
        values_.emplace_back(attribute_of(call, attribute, plan_, raw_)).name = name;
    }
    return filter::holds(condition_, values_);
}

bool Predicate::may_hold_in_rank(std::int64_t rank) const {
    Value known = number(rank);
    known.name = "rank";
    const auto hides_it = [&](const model::Row& row) {
        return std::ranges::find(row.value_keys, known.name) != row.value_keys.end();
    };
    return settled_by(condition_, known).value_or(true) ||
           std::ranges::any_of(plan_.rows, hides_it);
}

}  // namespace upc::pairing
