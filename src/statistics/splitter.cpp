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
    constexpr std::size_t max_listed = 20;
    std::vector<std::string> known = {"pid", "tid", "comm", "cpu", "rank", "depth"};
    known.insert(known.end(), recorded.begin(), recorded.end());
    const std::optional<std::string> near = did_you_mean(name, known);
    known.resize(std::min(known.size(), max_listed));
    return error("cannot split by '{}': no probe recorded a value of that name", name)
        .note("--by takes " + join(known, ", "))
        .hint(near.value_or(fmt::format("name it in the probe to record it: 'FUNCTION {}'", name)))
        .usage();
}

}  // namespace

Splitter::Splitter(const Query& query) {
    for (const std::string& name : query.by) {
        std::optional<pairing::Attribute> attribute = pairing::attribute_named(name);
        // Nobody splits by a time, but `self` and `duration` are common parameters.
        if (attribute >= pairing::Attribute::probe && attribute != pairing::Attribute::depth)
            attribute.reset();
        keys_.push_back({name, attribute});
    }
}

void Splitter::preview(const model::Part& part) {
    if (!needs_values()) return;
    for (const model::Row& row : part.plan.rows) {
        recorded_.insert(row.value_keys.begin(), row.value_keys.end());
    }
}

Result<> Splitter::use_part(const model::Part& part) {
    preview(part);
    plan_ = &part.plan;
    for (Key& key : keys_) {
        const auto is_key = [&](const std::string& name) {
            return filter::same_key(name, key.name);
        };
        if (key.name == "caller") {
            // Where callers were not recorded, it may be a parameter's name.
            key.attribute.reset();
            if (model::records_callers(part.plan)) key.attribute = pairing::Attribute::caller;
        }
        if (key.attribute) continue;
        if (std::ranges::none_of(recorded_, is_key)) return unknown_key(key.name, recorded_);
        key.value_by_row.clear();
        for (const model::Row& row : part.plan.rows) {
            key.value_by_row.push_back(std::ranges::find_if(row.value_keys, is_key) -
                                       row.value_keys.begin());
        }
    }
    return {};
}

bool Splitter::needs_values() const {
    return std::ranges::any_of(keys_, [](const Key& key) {
        return !key.attribute || key.attribute == pairing::Attribute::caller;
    });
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
        if (key.attribute) {
            values_.push_back(pairing::attribute_of(call, *key.attribute, *plan_, false));
        } else {
            std::optional<model::Value> value = call.value(key.value_by_row[call.row]);
            values_.push_back(value ? std::move(*value) : model::Value{.text = "not recorded"});
        }
    }
    return values_;
}

}  // namespace upc::statistics
