// Which keys are heavy is known only at the end, so far more lines are kept than are listed, and
// usually all. Only when memory runs short do the lightest go, into the line of the other keys.
//
// A key that went may come back, and its new line then lacks calls. As in Filtered Space-Saving
// (Homem and Carvalho), a table of hashes remembers the most that each evicted key weighed. A new
// line is exact if its slot is empty, and is marked otherwise. It also starts with that weight, so
// a key that is heavy only by many light calls is not evicted over and over.
#include "split_lines.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "uprobe-count/base/units.hpp"

namespace upc::statistics {
namespace {

// 16 MB. With fewer, more lines would be marked that have in fact lost nothing.
constexpr std::size_t evicted_slots = 1U << 22U;
// The groups above these are those of callers and stacks.
constexpr std::uint32_t max_line_id = (1U << 31U) - 1;

}  // namespace

SplitLines::SplitLines(const Query& query, bool is_bounded, StackTally::Room& stack_room)
    : query_(query), is_bounded_(is_bounded), stack_room_(stack_room) {
    for (std::uint8_t time = 0; Time{time} <= Time::waiting; ++time) {
        if (name_of(Time{time}) == query.weight) weighing_time_ = Time{time};
    }
    for (std::size_t sum = 0; sum < query.sums.size(); ++sum) {
        if (sum_label(query.sums[sum]) == query.weight) weighing_sum_ = sum;
    }
}

float& SplitLines::evicted_weight(std::uint32_t function, const std::string& identity) {
    evicted_weights_.resize(evicted_slots);
    return evicted_weights_[(std::hash<std::string>()(identity) + function) % evicted_slots];
}

RowTally& SplitLines::line_of(std::uint32_t function, const std::vector<model::Value>& keys,
                              bool is_recursive) {
    if (function >= splits_.size()) splits_.resize(function + 1);
    Split& split = splits_[function];
    split.has_recursion |= is_recursive;
    identity_.clear();
    for (const model::Value& key : keys) append_identity(identity_, key);
    if (const auto known = split.lines.find(identity_); known != split.lines.end())
        return known->second.tally;

    // A counter cannot give its calls away, so its line is never evicted.
    if (query_.counters && !keys.empty() &&
        (split.lines.size() >= query_.max_keys + split.lines.count("") ||
         line_count_ >= max_split_lines)) {
        return line_of(function, {});
    }
    if (line_count_ >= max_held_lines && !is_bounded_ && !query_.counters) evict_lightest();
    Line line{{next_id_++ & max_line_id, query_.sums.size()},
              split.evicted ? evicted_weight(function, identity_) : 0};
    line.tally.keys = keys;
    line.tally.other_keys = keys.empty();
    line.tally.is_partial = line.earlier_weight != 0;
    ++line_count_;
    return split.lines.emplace(identity_, std::move(line)).first->second.tally;
}

void SplitLines::for_each(const std::function<void(std::uint32_t, RowTally&)>& visit) {
    for (std::uint32_t function = 0; function < splits_.size(); ++function) {
        Split& split = splits_[function];
        for (auto& [identity, line] : split.lines) visit(function, line.tally);
        if (split.evicted) visit(function, *split.evicted);
    }
}

double SplitLines::weight_of(const RowTally& tally) const {
    const auto size_of = [&](std::size_t sum) {
        const auto size = static_cast<double>(std::abs(tally.value_sums[sum].real()));
        return std::isnan(size) ? HUGE_VAL : size;
    };
    if (weighing_sum_) return size_of(*weighing_sum_);
    if (weighing_time_) {
        const auto time = tally.sums.summary(raw_, {}).time(*weighing_time_);
        return time ? static_cast<double>(time->value) : 0;
    }
    if (query_.weight != "calls") {
        if (tally.sums.total_ns(true) != 0) return static_cast<double>(tally.sums.total_ns(raw_));
        if (!query_.sums.empty()) return size_of(0);
    }
    return static_cast<double>(tally.sums.calls());
}

std::vector<const SplitLines::Lines::value_type*> SplitLines::heaviest_first(
    const Lines& lines, bool with_earlier) const {
    using Rank = std::tuple<double, std::uint64_t, std::uint32_t>;
    std::vector<std::pair<Rank, const Lines::value_type*>> ranked;
    ranked.reserve(lines.size());
    for (const auto& entry : lines) {
        const auto& [tally, earlier_weight] = entry.second;
        const double weight = weight_of(tally) + (with_earlier ? earlier_weight : 0);
        ranked.emplace_back(Rank(weight, tally.sums.calls(), ~tally.id), &entry);
    }
    std::ranges::sort(ranked, std::greater());
    std::vector<const Lines::value_type*> sorted;
    sorted.reserve(ranked.size());
    for (const auto& [rank, entry] : ranked) sorted.push_back(entry);
    return sorted;
}

// The most lines that each function can keep within max_split_lines. One with few keys keeps them
// all, however light they are beside another's.
std::size_t SplitLines::fair_share() const {
    std::vector<std::size_t> counts;
    for (const Split& split : splits_) counts.push_back(split.lines.size());
    std::ranges::sort(counts);
    std::size_t room = max_split_lines;
    for (std::size_t index = 0; index < counts.size(); ++index) {
        const std::size_t share = room / (counts.size() - index);
        if (counts[index] > share) return share;
        room -= counts[index];
    }
    return max_split_lines;
}

void SplitLines::evict_lightest() {
    const std::size_t share = fair_share();
    for (std::uint32_t function = 0; function < splits_.size(); ++function) {
        Split& split = splits_[function];
        if (split.lines.size() <= share) continue;
        if (!split.evicted) split.evicted.emplace(0, query_.sums.size());
        stack_room_.entries -= split.evicted->stacks.size();
        const auto sorted = heaviest_first(split.lines, true);
        for (const auto* entry : std::span(sorted).subspan(share)) {
            const auto& [identity, line] = *entry;
            float& slot = evicted_weight(function, identity);
            const double weight = std::min<double>(weight_of(line.tally) + line.earlier_weight,
                                                   std::numeric_limits<float>::max());
            slot = std::max({slot, static_cast<float>(weight), std::numeric_limits<float>::min()});
            split.evicted->merge(line.tally);
            stack_room_.entries -= line.tally.stacks.size();
            split.lines.erase(split.lines.find(identity));
            --line_count_;
        }
        stack_room_.entries += split.evicted->stacks.size();
    }
}

std::size_t SplitLines::max_listed() const {
    return is_bounded_ || query_.counters ? SIZE_MAX : std::min(query_.max_keys, fair_share());
}

SplitLines::Listing SplitLines::list(std::uint32_t function, std::size_t max_keys) const {
    if (function >= splits_.size()) return {};
    const Split& split = splits_[function];
    Listing listing;
    if (split.evicted || split.lines.size() > max_keys) {
        listing.other.emplace(0, query_.sums.size()).other_keys = true;
        if (split.evicted) listing.other->merge(*split.evicted);
    }
    for (const auto* entry : heaviest_first(split.lines, false)) {
        const RowTally& line = entry->second.tally;
        listing.heaviest.size() < max_keys ? listing.heaviest.push_back(&line)
                                           : listing.other->merge(line);
    }
    std::ranges::sort(listing.heaviest, [](const RowTally* left, const RowTally* right) {
        return std::ranges::lexicographical_compare(left->keys, right->keys, comes_before);
    });
    if (split.evicted) {
        listing.notes.push_back(fmt::format(
            "with over {} keys, light ones were merged on the way; a line marked >= may "
            "have more calls in <other>",
            format_count(max_held_lines)));
    }
    if (split.has_recursion)
        listing.notes.emplace_back("in <other>, a recursion counts once for each of its keys");
    return listing;
}

}  // namespace upc::statistics
