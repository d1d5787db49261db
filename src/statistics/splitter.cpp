#include "splitter.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::statistics {
namespace {

Diagnostic unknown_key(const std::string& name, const std::set<std::string>& recorded) {
    if (name == "caller") {
        return error("cannot split by caller: callers were not recorded")
            .hint("give --callers to `add` or `run`")
            .usage();
    }
    if (name == "goroutine") {
        return error("cannot split by goroutine: no probe recorded one")
            .note("probes in code built by Go 1.18 or later do")
            .hint("to split by thread, give --by tid")
            .usage();
    }
    constexpr std::size_t max_listed = 20;
    std::vector<std::string> known = {"pid", "tid", "comm", "cpu", "rank", "depth"};
    known.insert(known.end(), recorded.begin(), recorded.end());
    const std::optional<std::string> near = did_you_mean(name, known);
    known.resize(std::min(known.size(), max_listed));
    return error("cannot split by '{}': no probe recorded a value of that name", name)
        .note("--by takes " + join(known, ", ") + ", and expressions of them")
        .hint(near.value_or(fmt::format("name it in the probe to record it: 'FUNCTION {}'", name)))
        .usage();
}

bool is_unknown_name(const std::string& text, const std::set<std::string>& recorded) {
    const Result<filter::Condition> parsed = filter::parse_text(text);
    return parsed && parsed->kind == filter::Condition::Kind::name &&
           pairing::attribute_named(text) < pairing::Attribute::running &&
           std::ranges::none_of(recorded,
                                [&](auto& key) { return filter::mentions(*parsed, key); });
}

bool comes_from_record(std::optional<pairing::Attribute> attribute) {
    return attribute == pairing::Attribute::caller || attribute == pairing::Attribute::goroutine;
}

}  // namespace

Splitter::Splitter(const Query& query) {
    for (const std::string& name : query.by) {
        std::optional<pairing::Attribute> attribute = pairing::attribute_named(name);
        // Few split by these, and `self` and `duration` are common parameters.
        if (attribute >= pairing::Attribute::probe) attribute.reset();
        keys_.push_back({{name, filter::Use::key}, attribute});
    }
}

void Splitter::preview(const model::Part& part) {
    if (!needs_values()) return;
    for (const model::Row& row : part.plan.rows) {
        recorded_.insert(row.value_keys.begin(), row.value_keys.end());
    }
    for (Key& key : keys_) key.expression.preview(part);
}

Result<> Splitter::use_part(const model::Part& part, bool raw) {
    preview(part);
    plan_ = &part.plan;
    for (Key& key : keys_) {
        const std::string& text = key.expression.text();
        if (const auto attribute = pairing::attribute_named(text); comes_from_record(attribute)) {
            // Where it was not recorded, it may be a parameter's name.
            key.attribute.reset();
            if (pairing::is_recorded_in(part.plan, *attribute)) key.attribute = attribute;
        }
        if (key.attribute) continue;
        const Result<> usable = key.expression.use_part(part, raw);
        if (!usable)
            return is_unknown_name(text, recorded_) ? unknown_key(text, recorded_) : usable;
    }
    return {};
}

std::vector<filter::Condition> Splitter::outer_uses() const {
    std::vector<filter::Condition> uses;
    for (const Key& key : keys_)
        std::ranges::move(key.expression.outer_uses(), std::back_inserter(uses));
    return uses;
}

bool Splitter::needs_values() const {
    return std::ranges::any_of(
        keys_, [](const Key& key) { return !key.attribute || comes_from_record(key.attribute); });
}

bool Splitter::is_bounded() const {
    return std::ranges::all_of(keys_, [](const Key& key) {
        return key.attribute == pairing::Attribute::rank ||
               key.attribute == pairing::Attribute::cpu;
    });
}

const std::vector<model::Value>& Splitter::keys_of(const pairing::Call& call) {
    values_.clear();
    for (const Key& key : keys_) {
        values_.push_back(key.attribute ? pairing::attribute_of(call, *key.attribute, *plan_, false)
                                        : key.expression->evaluate(call));
    }
    return values_;
}

}  // namespace upc::statistics
