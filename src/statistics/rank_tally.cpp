#include "rank_tally.hpp"

#include <algorithm>

namespace upc::statistics {

void RankTally::begin_part() {
    if (!coverages_.empty()) {
        Coverage& last = coverages_.back();
        Coverage& same = *std::ranges::find(coverages_, last.functions, &Coverage::functions);
        if (&same != &last) {
            same.ranks.merge(last.ranks);
            coverages_.pop_back();
        }
    }
    coverages_.emplace_back();
    last_noted_.reset();
}

void RankTally::note_function(std::uint32_t function) {
    std::vector<bool>& functions = coverages_.back().functions;
    if (function >= functions.size()) functions.resize(function + 1);
    functions[function] = true;
    if (function >= sums_.size()) sums_.resize(function + 1);
}

void RankTally::note_rank(std::int64_t rank) {
    if (std::exchange(last_noted_, rank) == rank) return;
    coverages_.back().ranks.insert(rank);
    ranks_.insert(rank);
}

void RankTally::add(std::uint32_t function, std::int64_t rank, pairing::Elapsed total) {
    note_rank(rank);
    std::vector<Sums>& sums = sums_[function];
    auto found = std::ranges::lower_bound(sums, rank, {}, &Sums::rank);
    if (found == sums.end() || found->rank != rank) found = sums.insert(found, {.rank = rank});
    ++found->calls;
    found->total += total;
}

std::optional<RankSpread> RankTally::spread_of(std::uint32_t function, bool of_calls,
                                               bool raw) const {
    std::vector<std::int64_t> probed;
    for (const Coverage& coverage : coverages_) {
        if (function >= coverage.functions.size() || !coverage.functions[function]) continue;
        probed.insert(probed.end(), coverage.ranks.begin(), coverage.ranks.end());
    }
    if (probed.empty()) return std::nullopt;
    std::ranges::sort(probed);
    probed.erase(std::unique(probed.begin(), probed.end()), probed.end());

    RankSpread spread{.of_calls = of_calls, .ranks = probed.size(), .min = UINT64_MAX};
    std::uint64_t sum = 0;
    auto next = sums_[function].begin();
    for (const std::int64_t rank : probed) {
        std::uint64_t amount = 0;
        if (next != sums_[function].end() && next->rank == rank) {
            amount = of_calls ? next->calls : next->total.shown_ns(raw);
            ++next;
        }
        sum += amount;
        if (amount > spread.max || rank == probed.front()) {
            spread.max = amount;
            spread.max_rank = rank;
        }
        if (amount < spread.min) {
            spread.min = amount;
            spread.min_rank = rank;
        }
    }
    spread.mean = (sum + probed.size() / 2) / probed.size();
    return spread;
}

}  // namespace upc::statistics
