#include "cost_factor.hpp"

#include <algorithm>
#include <span>

namespace upc::pairing {
namespace {

using model::CostSampling;

// Beyond this, the records on either side do not belong to one visit.
constexpr std::uint64_t longest_visit_ns = 300'000;
// A cost beyond this many times the calibrated one, either way, is a disturbance, and not a factor.
constexpr std::uint64_t max_change = 4;

// Each routine has an emulated entry, and all but the first an exit of their kind too.
std::size_t records_per_call(const CostSampling& sampling, std::size_t kind) {
    if (kind == 0) return 1;
    return sampling.hit_ns.at(kind) == 0 ? 0 : 2;
}

std::size_t records_per_visit(const CostSampling& sampling) {
    std::size_t records = 0;
    for (std::size_t kind = 0; kind < sampling.hit_ns.size(); ++kind) {
        records += CostSampling::calls_in_a_row * records_per_call(sampling, kind);
    }
    return records;
}

// The quickest. The first calls find the caches set for the program, and the later ones are still
// slower than in a steady state by about a hundredth.
std::uint64_t time_per_call(std::span<const std::uint64_t> stamps_ns, std::size_t records) {
    std::uint64_t least_ns = UINT64_MAX;
    for (std::size_t end = records; end < stamps_ns.size(); ++end) {
        least_ns = std::min(least_ns, stamps_ns[end] - stamps_ns[end - records]);
    }
    return least_ns;
}

}  // namespace

void CostFactors::add_sample(std::uint64_t time_ns, const CostSampling& sampling) {
    const std::size_t whole = records_per_visit(sampling);
    if (!stamps_ns_.empty() &&
        (stamps_ns_.size() >= whole || time_ns - stamps_ns_.front() > longest_visit_ns)) {
        stamps_ns_.clear();
    }
    stamps_ns_.push_back(time_ns);
    if (stamps_ns_.size() == whole) take_factors(sampling);
}

void CostFactors::pack(recording::Archive& archive) {
    for (std::uint64_t& factor : factors_) archive(factor);
    for (std::uint64_t& delay_ns : delays_ns_) archive(delay_ns);
    archive(last_tid_, last_site_, last_hit_ns_, stamps_ns_);
}

void CostFactors::take_factors(const CostSampling& sampling) {
    std::span<const std::uint64_t> left = stamps_ns_;
    std::uint64_t entry_ns = 0;
    for (std::size_t kind = 0; kind < factors_.size(); ++kind) {
        const std::size_t records = records_per_call(sampling, kind);
        if (records == 0) continue;
        const std::uint64_t call_ns =
            time_per_call(left.first(CostSampling::calls_in_a_row * records), records);
        left = left.subspan(CostSampling::calls_in_a_row * records);
        const std::uint64_t hit_ns = call_ns - std::min(entry_ns, call_ns);
        if (kind == 0) entry_ns = call_ns;
        const std::uint64_t factor = hit_ns * unit / std::max(sampling.hit_ns.at(kind), 1U);
        if (factor >= unit / max_change && factor <= unit * max_change) factors_.at(kind) = factor;
    }
}

// A visit holds up the thread that was running: for as long as its records span, and for two
// switches between threads, which leave none. But the thread may have been asleep, and the pause
// holds its own work too. So no more is taken out than the same way took longer than last time, nor
// more than each of the last few visits has shown.
std::uint32_t CostFactors::end_visit(const Approach& usual, std::uint64_t pause_ns) {
    const std::uint64_t span_ns = stamps_ns_.back() - stamps_ns_.front();
    stamps_ns_.clear();
    if (pause_ns > longest_visit_ns || usual.from != last_site_) return 0;
    const std::uint64_t delay_ns = pause_ns - std::min<std::uint64_t>(usual.time_ns, pause_ns);
    std::shift_right(delays_ns_.begin(), delays_ns_.end(), 1);
    delays_ns_[0] = delay_ns;
    return std::min(delay_ns, std::max(span_ns, std::ranges::min(delays_ns_)));
}

}  // namespace upc::pairing
