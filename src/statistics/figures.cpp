#include "figures.hpp"

#include <algorithm>
#include <cmath>

#include "uprobe-count/base/bytes.hpp"

namespace upc::statistics {
namespace {

using model::Value;

// The commonest values are counted exactly while no more than this many differ.
constexpr std::size_t max_counted_values = 256;
constexpr std::size_t commonest_shown = 3;

std::uint64_t at_least_zero(std::uint64_t wrapped) {
    return static_cast<std::int64_t>(wrapped) < 0 ? 0 : wrapped;
}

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
    const bool is_signed =
        value.kind == Value::Kind::signed_integer || value.kind == Value::Kind::enumerator;
    long double number = is_signed
                             ? static_cast<long double>(value.integer)
                             : static_cast<long double>(model::UnsignedInteger(value.integer));
    if (value.kind == Value::Kind::floating) {
        number = std::isnan(value.floating) ? HUGE_VALL : value.floating;
    }
    return std::tuple(value.kind == Value::Kind::unavailable, number, std::string_view(value.text));
}

}  // namespace

Times Durations::times(bool with_histogram) const {
    const auto percentile = [this](std::uint64_t percent) {
        const std::uint64_t rank = (count_ * percent + 99) / 100;
        if (rank == count_) return max_ns_;
        return rank == 1 ? min_ns_ : std::clamp(histogram_.sample_ns(rank), min_ns_, max_ns_);
    };
    const auto count = static_cast<double>(count_);
    const double variance =
        count_ < 2 ? 0 : (squares_ - deviations_ * deviations_ / count) / (count - 1);
    // Corrected calls below zero can bring the sum under the longest call, which cannot be so.
    const std::uint64_t total_ns = std::max(at_least_zero(total_ns_), max_ns_);
    return {
        .total_ns = total_ns,
        .self_ns = self_ns_ == total_ns_ ? total_ns : std::min(at_least_zero(self_ns_), total_ns),
        .mean_ns = std::clamp((at_least_zero(sum_ns_) + count_ / 2) / count_, min_ns_, max_ns_),
        .min_ns = min_ns_,
        .max_ns = max_ns_,
        .p50_ns = percentile(50),
        .p90_ns = percentile(90),
        .p99_ns = percentile(99),
        .stddev_ns = static_cast<std::uint64_t>(std::sqrt(std::clamp(variance, 0.0, 0x1p124))),
        .histogram = with_histogram ? histogram_ : Histogram()};
}

void append_identity(std::string& text, const Value& value) {
    text += static_cast<char>(value.kind);
    if (value.kind == Value::Kind::unavailable) return;
    if (value.kind == Value::Kind::floating) return append_bytes(text, value.floating);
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
            if (!summary_.min || comes_before(value, *summary_.min)) summary_.min = value;
            if (!summary_.max || comes_before(*summary_.max, value)) summary_.max = value;
        }
    }
    summary_.last = std::move(value);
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
    ranked.resize(std::min(ranked.size(), commonest_shown));
    for (const ValueCount* counted : ranked) summary.commonest.push_back(*counted);
    return summary;
}

[[gnu::cold]] void Figures::begin_correcting() {
    corrected = std::make_unique<Durations>(raw);
}

void Figures::add_untimed(pairing::Call::Outcome outcome) {
    abandoned += outcome == pairing::Call::Outcome::abandoned;
    unfinished += outcome == pairing::Call::Outcome::unfinished;
    lost += outcome == pairing::Call::Outcome::lost;
    evicted += outcome == pairing::Call::Outcome::evicted;
}

void Figures::add_values(const pairing::Call& call, std::size_t key_count) {
    for (std::size_t key = 0; key < key_count; ++key) {
        std::optional<Value> value = call.value(key);
        if (!value) continue;
        // By name, since another part may have recorded other values for the same function.
        auto tally = std::ranges::find(values, value->name, &ValueTally::key);
        if (tally == values.end()) tally = values.emplace(tally);
        tally->add(std::move(*value));
    }
}

void Figures::fill(ReportRow& row, bool histograms) const {
    row.keys = keys;
    row.other_keys = other_keys;
    row.calls = calls;
    row.timed = timed;
    row.abandoned = abandoned;
    row.unfinished = unfinished;
    row.lost = lost;
    row.evicted = evicted;
    row.off_cpu = off_cpu;
    for (const ValueTally& tally : values) row.values.push_back(tally.summary());
    if (timed == 0) return;
    row.raw = raw.times(histograms);
    if (!corrected) return;
    row.corrected = corrected->times(histograms);
    row.resolution_ns = resolution_sum_ns / timed;
    row.below_resolution = row.corrected->mean_ns < std::max<std::uint64_t>(row.resolution_ns, 1);
    // Time in which its thread did not run cannot have been the probes'.
    if (off_cpu) {
        row.corrected->total_ns =
            std::max(row.corrected->total_ns, off_cpu->blocked_ns + off_cpu->waiting_ns);
    }
    if (!row.below_resolution && row.corrected->p90_ns < row.resolution_ns) {
        row.notes.emplace_back(
            "nine calls in ten are below the resolution; the others may only have been preempted "
            "in a probe, which --off-cpu shows");
    }
}

}  // namespace upc::statistics
