#include "rank_tally.hpp"

#include <algorithm>

namespace upc::statistics {

void RankTally::begin_part() {
    if (!groups_.empty()) {
        RankGroup& last = groups_.back();
        RankGroup& same = *std::ranges::find(groups_, last.functions, &RankGroup::functions);
        if (&same != &last) {
            same.ranks.merge(last.ranks);
            groups_.pop_back();
        }
    }
    groups_.emplace_back();
    last_noted_.reset();
}

void RankTally::note_function(std::uint32_t function) {
    std::vector<bool>& functions = groups_.back().functions;
    if (function >= functions.size()) functions.resize(function + 1);
    functions[function] = true;
    if (function >= sums_.size()) sums_.resize(function + 1);
}

void RankTally::note_rank(std::int64_t rank) {
    if (std::exchange(last_noted_, rank) == rank) return;
    groups_.back().ranks.insert(rank);
    ranks_.insert(rank);
}

Accumulator& RankTally::sums_of(std::uint32_t function, std::int64_t rank) {
    note_rank(rank);
    std::vector<Sums>& sums = sums_[function];
    auto found = std::ranges::lower_bound(sums, rank, {}, &Sums::rank);
    if (found == sums.end() || found->rank != rank) found = sums.insert(found, {.rank = rank});
    return found->calls;
}

void RankTally::store(recording::Archive& archive, std::uint32_t function) {
    archive.length(sums_[function].size());
    for (Sums& each : sums_[function]) archive(each.rank, each.calls);
}

void RankTally::resume(recording::Archive& archive, std::optional<std::uint32_t> function) {
    for (std::size_t left = archive.length(); left > 0 && archive.is_sound(); --left) {
        Sums stored;
        archive(stored.rank, stored.calls);
        if (function) sums_of(*function, stored.rank).merge(stored.calls);
    }
}

std::optional<RankSpread> RankTally::spread_of(std::uint32_t function, const CallSummary& whole,
                                               const Report& report) const {
    std::vector<std::int64_t> probed;
    for (const RankGroup& group : groups_) {
        if (function >= group.functions.size() || !group.functions[function]) continue;
        probed.insert(probed.end(), group.ranks.begin(), group.ranks.end());
    }
    if (probed.empty()) return std::nullopt;
    std::ranges::sort(probed);
    probed.erase(std::unique(probed.begin(), probed.end()), probed.end());

    RankSpread spread{.of_calls = whole.timed() == 0, .ranks = probed.size(), .min = {UINT64_MAX}};
    std::uint64_t sum = 0;
    auto next = sums_[function].begin();
    for (const std::int64_t rank : probed) {
        std::uint64_t amount = 0;
        if (next != sums_[function].end() && next->rank == rank) {
            amount =
                spread.of_calls ? next->calls.calls() : next->calls.total_ns(report.selection.raw);
            ++next;
        }
        sum += amount;
        if (report.query.rank_totals) spread.totals.emplace_back(rank, amount);
        if (amount > spread.max.value || rank == probed.front()) {
            spread.max.value = amount;
            spread.max_rank = rank;
        }
        if (amount < spread.min.value) {
            spread.min.value = amount;
            spread.min_rank = rank;
        }
    }
    spread.mean.value = (sum + probed.size() / 2) / probed.size();
    // Calls that only the kernel's counters know of belong to no rank.
    const bool has_all_calls = whole.coverage().all_calls && report.has_all_records();
    for (Statistic* each : {&spread.min, &spread.mean, &spread.max}) {
        *each = spread.of_calls ? Statistic::count(each->value, has_all_calls)
                                : whole.part_of_total(each->value, spread.ranks);
    }
    return spread;
}

}  // namespace upc::statistics
