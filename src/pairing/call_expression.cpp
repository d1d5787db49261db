#include "uprobe-count/pairing/call_expression.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "uprobe-count/base/unique.hpp"
#include "value_reader.hpp"

namespace upc::pairing {
namespace {

using filter::Condition;
using model::Value;

constexpr auto attribute_names = std::to_array<std::string_view>(
    {"pid", "tid", "comm", "cpu", "rank", "depth", "goroutine", "caller", "probe", "duration",
     "self", "running", "blocked", "waiting"});

std::string_view name_of(Attribute attribute) {
    return attribute_names.at(static_cast<std::size_t>(attribute));
}

Value number(std::optional<std::int64_t> integer) {
    if (!integer) return {.text = "not known"};
    return {.kind = Value::Kind::signed_integer, .integer = *integer};
}

Value text(const std::string& characters) {
    if (characters.empty()) return {.text = "not known"};
    return {.kind = Value::Kind::string, .text = characters};
}

Value goroutine_of(const Call& call, const model::Plan& plan) {
    const SiteRecord& entry = call.entry;
    const auto field =
        entry ? plan.sites[entry.site].actions[entry.action].goroutine_id_field : std::nullopt;
    if (!field || entry.field(*field).empty()) return number(std::nullopt);
    return number(static_cast<std::int64_t>(load_unsigned(entry.field(*field))));
}

Value time(const Call& call, Elapsed elapsed, bool raw) {
    return call.timed() ? number(elapsed.shown_ns(raw)) : Value{.text = "not timed"};
}

Value share_of_time(const Call& call, std::uint64_t TimeSplit::*share, bool raw) {
    const std::optional<TimeSplit> split = call.time_split(raw);
    return split ? number(*split.*share) : Value{.text = "not known"};
}

// The answer, if the values that are known settle it.
std::optional<bool> settled_by(const Condition& condition, std::span<const Value> values,
                               const auto& is_known) {
    using Kind = Condition::Kind;
    if (condition.kind == Kind::negation) {
        const std::optional<bool> inner = settled_by(condition.operands.front(), values, is_known);
        return inner ? std::optional(!*inner) : std::nullopt;
    }
    if (condition.kind == Kind::all || condition.kind == Kind::any) {
        const bool decisive = condition.kind == Kind::any;
        std::optional<bool> answer = !decisive;
        for (const Condition& operand : condition.operands) {
            const std::optional<bool> own = settled_by(operand, values, is_known);
            if (own == decisive) return decisive;
            if (!own) answer.reset();
        }
        return answer;
    }
    if (!std::ranges::all_of(filter::inputs_of(condition), is_known, &Condition::name))
        return std::nullopt;
    return filter::holds(condition, values);
}

void collect_outer_uses(const Condition& node, std::vector<Condition>& found) {
    if (node.kind == Condition::Kind::outer) found.push_back(node);
    for (const Condition& operand : node.operands) collect_outer_uses(operand, found);
}

Condition with_components(Condition expression, const model::Plan& plan) {
    std::vector<std::string> keys(attribute_names.begin(), attribute_names.end());
    for (const model::Row& row : plan.rows) {
        for (const std::string& key : row.value_keys) add_once(keys, key);
    }
    filter::join_components(expression, keys);
    return expression;
}

// Only those that the expression names get their shapes, which takes the binary's types.
std::vector<filter::Key> recorded_keys(const Condition& expression, const model::Plan& plan,
                                       const ValueReader& reader) {
    std::vector<filter::Key> keys;
    std::set<std::string_view> listed;
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            for (const model::ActionValue& value : action.values) {
                const std::string& name = plan.rows[action.row].value_keys[value.key];
                if (!filter::mentions(expression, name)) continue;
                keys.push_back(reader.describe(name, site, value.recipe));
                listed.insert(name);
            }
        }
    }
    for (const model::Row& row : plan.rows) {
        for (const std::string& name : row.value_keys) {
            if (listed.insert(name).second) keys.push_back({name, {}});
        }
    }
    return keys;
}

bool is_known_at_entry(const std::string& name, const model::Plan& plan,
                       const ValueReader& reader) {
    bool is_late = attribute_named(name) >= Attribute::duration;
    for (model::RowIndex row = 0; row < plan.rows.size(); ++row) {
        const std::vector<std::string>& keys = plan.rows[row].value_keys;
        for (std::size_t key = 0; key < keys.size(); ++key) {
            if (!filter::path_within(keys[key], name)) continue;
            if (plan.rows[row].kind == model::Row::Kind::span || !reader.read_at_exit(row, key))
                return true;
            is_late = true;
        }
    }
    return !is_late;
}

Result<> check_outer_uses(const Condition& expression, const model::Plan& plan,
                          const ValueReader& reader) {
    std::vector<Condition> uses;
    collect_outer_uses(expression, uses);
    for (const Condition& use : uses) {
        for (const Condition* input : filter::inputs_of(use.operands.front())) {
            if (is_known_at_entry(input->name, plan, reader)) continue;
            return error("'{}' is known only when the enclosing call ends", input->name)
                .at(input->span)
                .hint("choose the enclosing calls with --where, and add --with-children");
        }
    }
    return {};
}

Result<> check_for_part(const Condition& given, const model::Part& part, filter::Use use) {
    const Condition expression = with_components(given, part.plan);
    const ValueReader reader(part);
    std::vector<filter::Key> keys = recorded_keys(expression, part.plan, reader);
    const bool has_scheduler_events =
        std::ranges::count(part.formats, "sched_switch", &model::EventFormat::name) != 0;
    for (const std::string_view name : attribute_names) {
        if (!is_recorded_in(part.plan, *attribute_named(name))) continue;
        if (attribute_named(name) >= Attribute::running && !has_scheduler_events) {
            if (!filter::mentions(expression, name) ||
                std::ranges::count(keys, name, &filter::Key::name) != 0) {
                continue;
            }
            return error("a call's {} time needs the scheduler's events, which were not recorded",
                         name)
                .at(expression.span)
                .hint("give --off-cpu to `run` or `add`");
        }
        const bool is_text = name == "comm" || name == "probe" || name == "caller";
        keys.push_back(
            {std::string(name),
             {is_text ? model::ValueShape::Kind::string : model::ValueShape::Kind::number}});
    }
    TRY(filter::check(expression, keys, use));
    return check_outer_uses(expression, part.plan, reader);
}

}  // namespace

std::optional<Attribute> attribute_named(std::string_view name) {
    const auto* found = std::ranges::find(attribute_names, name);
    if (found == attribute_names.end()) return std::nullopt;
    return static_cast<Attribute>(found - attribute_names.begin());
}

bool is_recorded_in(const model::Plan& plan, Attribute attribute) {
    if (attribute == Attribute::goroutine) return model::records_goroutines(plan);
    return attribute != Attribute::caller || model::records_callers(plan);
}

Value attribute_of(const Call& call, Attribute attribute, const model::Plan& plan, bool raw) {
    switch (attribute) {
    case Attribute::pid: return number(call.thread->pid);
    case Attribute::tid: return number(call.thread->tid);
    case Attribute::comm: return text(call.thread->comm);
    case Attribute::cpu: return number(call.cpu);
    case Attribute::rank: return number(call.thread->rank);
    case Attribute::depth: return number(call.depth);
    case Attribute::goroutine: return goroutine_of(call, plan);
    case Attribute::caller:
        return text(call.stack && call.stack->caller ? call.stack->caller->text() : "");
    case Attribute::probe: return text(plan.rows[call.row].name);
    case Attribute::duration: return time(call, call.duration, raw);
    case Attribute::self: return time(call, call.self, raw);
    case Attribute::running: return share_of_time(call, &TimeSplit::running_ns, raw);
    case Attribute::blocked: return share_of_time(call, &TimeSplit::blocked_ns, raw);
    case Attribute::waiting: return share_of_time(call, &TimeSplit::waiting_ns, raw);
    }
    return {};
}

CallExpression::CallExpression(Condition expression, const model::Plan& plan, bool raw,
                               filter::Use use)
    : expression_(with_components(std::move(expression), plan)), plan_(plan), raw_(raw) {
    for (const Condition* input : filter::inputs_of(expression_)) {
        (input->kind == Condition::Kind::outer ? outer_names_ : names_).push_back(input->name);
        const std::optional<Attribute> attribute = attribute_named(input->name);
        if (attribute && (use == filter::Use::condition || !is_recorded(input->name)))
            attributes_.push_back(*attribute);
    }
}

bool CallExpression::is_recorded(std::string_view name) const {
    return std::ranges::any_of(plan_.rows, [&](const model::Row& row) {
        return std::ranges::find(row.value_keys, name) != row.value_keys.end();
    });
}

const CallExpression::Sources& CallExpression::sources_of(model::RowIndex row) const {
    if (row >= sources_.size()) sources_.resize(row + 1);
    if (sources_[row]) return *sources_[row];
    Sources& found = sources_[row].emplace();
    const std::vector<std::string>& keys = plan_.rows[row].value_keys;
    for (const std::string& name : names_) {
        bool has_it = false;
        for (std::size_t key = 0; key < keys.size(); ++key) {
            if (!filter::path_within(keys[key], name)) continue;
            has_it = true;
            if (std::ranges::count(found.keys, key) == 0) found.keys.push_back(key);
        }
        const auto attribute = std::ranges::find(attributes_, name, name_of);
        if (!has_it && attribute != attributes_.end()) found.attributes.push_back(*attribute);
        found.has_all &= has_it || attribute != attributes_.end();
    }
    return found;
}

const std::vector<Value>& CallExpression::values_of(const Call& call) const {
    const Sources& sources = sources_of(call.row);
    values_.clear();
    for (const std::size_t key : sources.keys) {
        if (std::optional<Value> value = call.value(key)) values_.push_back(std::move(*value));
    }
    for (const Attribute attribute : sources.attributes)
        values_.emplace_back(attribute_of(call, attribute, plan_, raw_)).name = name_of(attribute);
    for (const OuterValue& outer : call.outer) {
        if (outer.value && std::ranges::count(outer_names_, outer.value->name) != 0)
            values_.push_back(*outer.value);
    }
    return values_;
}

bool CallExpression::holds(const Call& call) const {
    return filter::holds(expression_, values_of(call));
}

Value CallExpression::evaluate(const Call& call) const {
    return filter::evaluate(expression_, values_of(call));
}

std::optional<bool> CallExpression::holds_from_entry(const Call& call) const {
    const Sources& sources = sources_of(call.row);
    const auto is_known = [&](const std::string& name) {
        const auto is_late_value = [&](std::size_t key) {
            return filter::path_within(plan_.rows[call.row].value_keys[key], name) &&
                   call.read_at_exit(key);
        };
        const auto is_late_attribute = [&](Attribute attribute) {
            return attribute >= Attribute::duration && name_of(attribute) == name;
        };
        return std::ranges::none_of(sources.keys, is_late_value) &&
               std::ranges::none_of(sources.attributes, is_late_attribute);
    };
    return settled_by(expression_, values_of(call), is_known);
}

bool CallExpression::may_hold_in_rank(std::int64_t rank) const {
    Value known = number(rank);
    known.name = "rank";
    const auto is_known = [&](const std::string& name) { return name == known.name; };
    return settled_by(expression_, {&known, 1}, is_known).value_or(true) || is_recorded(known.name);
}

std::optional<bool> CallExpression::holds_in_row(model::RowIndex row) const {
    Value known = text(plan_.rows[row].name);
    known.name = name_of(Attribute::probe);
    const auto is_known = [&](const std::string& name) { return name == known.name; };
    if (std::ranges::count(plan_.rows[row].value_keys, known.name) != 0) return std::nullopt;
    return settled_by(expression_, {&known, 1}, is_known);
}

std::vector<Condition> GivenExpression::outer_uses() const {
    std::vector<Condition> found;
    if (parsed_) collect_outer_uses(*parsed_, found);
    return found;
}

void GivenExpression::preview(const model::Part& part) {
    checked_ = checked_ || (parsed_ && check_for_part(*parsed_, part, use_));
}

Result<> GivenExpression::use_part(const model::Part& part, bool raw) {
    if (!parsed_) return parsed_.take_error().usage();
    if (!checked_) {
        const Result<> fits = check_for_part(*parsed_, part, use_);
        if (!fits) return fits.take_error().usage();
    }
    checked_ = true;
    bound_.emplace(*parsed_, part.plan, raw, use_);
    return {};
}

}  // namespace upc::pairing
