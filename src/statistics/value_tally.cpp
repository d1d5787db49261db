#include "value_tally.hpp"

#include <algorithm>
#include <cmath>

#include "uprobe-count/base/bytes.hpp"

namespace upc::statistics {
namespace {

using model::Value;

// The commonest values are counted exactly while no more than this many differ.
constexpr std::size_t max_counted_values = 256;
constexpr std::size_t commonest_shown = 3;

bool is_number(const Value& value) {
    return value.kind >= Value::Kind::signed_integer && value.kind <= Value::Kind::floating &&
           !std::isnan(value.floating);
}

template <class T>
void append_bytes(std::string& text, const T& number) {
    text.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// Sorts in a total order, whatever mixture of kinds the overloads of one name give.
auto sort_key(const Value& value) {
    const bool is_signed = value.kind == Value::Kind::signed_integer ||
                           value.kind == Value::Kind::enumerator ||
                           value.kind == Value::Kind::character;
    long double number = is_signed
                             ? static_cast<long double>(value.integer)
                             : static_cast<long double>(model::UnsignedInteger(value.integer));
    if (value.kind == Value::Kind::floating) {
        number = std::isnan(value.floating) ? HUGE_VALL : value.floating;
    }
    return std::tuple(value.kind == Value::Kind::unavailable, number, std::string_view(value.text));
}

}  // namespace

void append_identity(std::string& text, const Value& value) {
    text += static_cast<char>(value.kind);
    if (value.kind == Value::Kind::unavailable) return;
    if (value.kind == Value::Kind::floating) return append_bytes(text, value.floating);
    // Go's interfaces are told apart by their types, and not by the words that they keep.
    if (value.kind < Value::Kind::structure && !value.children.empty())
        return append_identity(text, {.kind = Value::Kind::string, .text = value.text});
    if (value.kind <= Value::Kind::pointer) return append_bytes(text, value.integer);
    append_bytes(text, static_cast<std::uint32_t>(value.text.size() + value.children.size()));
    text += value.text;
    for (const Value& child : value.children) append_identity(text, child);
}

bool comes_before(const Value& left, const Value& right) {
    if (left.kind == Value::Kind::signed_integer && right.kind == left.kind) {
        return left.integer < right.integer;
    }
    const auto left_key = sort_key(left);
    const auto right_key = sort_key(right);
    if (left_key != right_key) return left_key < right_key;
    return std::ranges::lexicographical_compare(left.children, right.children, comes_before);
}

void ValueTally::add(Value value) {
    if (summary_.key.empty()) summary_.key = value.name;
    if (value.kind == Value::Kind::unavailable) {
        ++summary_.unavailable;
        if (summary_.count != 0) return;
    } else {
        ++summary_.count;
        count(value);
        if (is_number(value)) {
            if (value.kind != Value::Kind::hexadecimal) sum_.add(value);
            widen_range(value);
        }
    }
    summary_.last = std::move(value);
}

void ValueTally::widen_range(const Value& value) {
    if (!summary_.min || comes_before(value, *summary_.min)) summary_.min = value;
    if (!summary_.max || comes_before(*summary_.max, value)) summary_.max = value;
}

void ValueTally::merge(const ValueTally& other) {
    const ValueSummary& more = other.summary_;
    summary_.key = more.key;
    if (more.count != 0 || summary_.count == 0) summary_.last = more.last;
    summary_.count += more.count;
    summary_.unavailable += more.unavailable;
    summary_.counts_exact &= more.counts_exact;
    if (more.min) widen_range(*more.min);
    if (more.max) widen_range(*more.max);
    sum_.merge(other.sum_);
    for (const auto& [identity, counted] : other.counts_) {
        if (counts_.size() < max_counted_values || counts_.contains(identity)) {
            counts_.try_emplace(identity, ValueCount{counted.value}).first->second.count +=
                counted.count;
        } else {
            summary_.counts_exact = false;
        }
    }
}

void pack(recording::Archive& archive, ValueCount& counted) {
    archive(counted.value, counted.count);
}

void ValueTally::pack(recording::Archive& archive) {
    archive(summary_.key, summary_.count, summary_.unavailable, summary_.last, summary_.min,
            summary_.max, summary_.counts_exact, sum_, counts_);
}

// Misra and Gries: with no room left, every count goes down by one. A value that is common stays.
void ValueTally::count(const Value& value) {
    identity_.clear();
    append_identity(identity_, value);
    if (const auto known = counts_.find(identity_); known != counts_.end()) {
        ++known->second.count;
    } else if (counts_.size() < max_counted_values) {
        counts_.emplace(identity_, ValueCount{value, 1});
    } else {
        summary_.counts_exact = false;
        for (auto& [identity, counted] : counts_) --counted.count;
        std::erase_if(counts_, [](const auto& entry) { return entry.second.count == 0; });
    }
}

ValueSummary ValueTally::summary() const {
    std::vector<const ValueCount*> ranked;
    ranked.reserve(counts_.size());
    for (const auto& [identity, counted] : counts_) ranked.push_back(&counted);
    std::ranges::sort(ranked, [](const ValueCount* left, const ValueCount* right) {
        if (left->count != right->count) return left->count > right->count;
        return comes_before(left->value, right->value);
    });
    ValueSummary summary = summary_;
    if (sum_.count() != 0) {
        summary.sum = sum_.total();
        summary.mean = sum_.mean();
    }
    ranked.resize(std::min(ranked.size(), commonest_shown));
    for (const ValueCount* counted : ranked) summary.commonest.push_back(*counted);
    return summary;
}

}  // namespace upc::statistics
