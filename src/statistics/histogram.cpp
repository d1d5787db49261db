#include "uprobe-count/statistics/histogram.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

// Growing by whole steps keeps a spreading distribution from copying its counts again and again.
constexpr std::size_t growth_step = 32;

template <class Count>
void cover(std::vector<Count>& counts, std::size_t& first, std::size_t bucket) {
    const std::size_t step_begin = bucket - bucket % growth_step;
    if (counts.empty()) first = step_begin;
    const std::size_t begin = std::min(first, step_begin);
    const std::size_t end = std::max(first + counts.size(), step_begin + growth_step);
    if (end - begin == counts.size()) return;
    std::vector<Count> wider(end - begin);
    std::ranges::copy(counts, wider.data() + (first - begin));
    counts = std::move(wider);
    first = begin;
}

}  // namespace

void Histogram::widen(std::size_t bucket) {
    cover(counts_, first_, bucket);
}

void Histogram::add(std::uint64_t nanoseconds, std::uint64_t count) {
    const std::size_t bucket = bucket_of(nanoseconds);
    widen(bucket);
    count += counts_[bucket - first_];
    counts_[bucket - first_] = static_cast<std::uint8_t>(count);
    if (count >> 8U != 0) carry(bucket, count >> 8U);
}

void Histogram::carry(std::size_t bucket, std::uint64_t carries) {
    cover(carries_, first_carry_, bucket);
    carries_[bucket - first_carry_] += carries;
}

Histogram::Bucket Histogram::bucket_at(std::size_t bucket) const {
    const std::size_t shift = std::max<std::size_t>(bucket >> precision_bits, 1) - 1;
    const std::uint64_t mantissa = bucket - (shift << precision_bits);
    std::uint64_t count = counts_[bucket - first_];
    if (bucket - first_carry_ < carries_.size()) count += carries_[bucket - first_carry_] << 8U;
    return {mantissa << shift, (mantissa + 1) << shift, count};
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
    std::vector<Bucket> found;
    for (std::size_t index = 0; index < counts_.size(); ++index) {
        if (const Bucket bucket = bucket_at(first_ + index); bucket.count != 0) {
            found.push_back(bucket);
        }
    }
    return found;
}

std::vector<Histogram::Bucket> Histogram::octaves(std::uint64_t floor_ns) const {
    std::vector<Bucket> found;
    for (const Bucket& bucket : buckets()) {
        const std::uint64_t low_ns = bucket.middle_ns() < floor_ns
                                         ? 0
                                         : std::max(std::bit_floor(bucket.middle_ns()), floor_ns);
        while (found.empty() || found.back().low_ns != low_ns) {
            const std::uint64_t next_ns = found.empty() ? low_ns : found.back().high_ns;
            const std::uint64_t high_ns =
                next_ns == 0 ? std::max<std::uint64_t>(floor_ns, 1) : std::bit_floor(next_ns) * 2;
            found.push_back({next_ns, high_ns, 0});
        }
        found.back().count += bucket.count;
    }
    return found;
}

std::uint64_t Histogram::sample_ns(std::uint64_t rank) const {
    for (std::size_t index = 0; index < counts_.size(); ++index) {
        const Bucket bucket = bucket_at(first_ + index);
        if (rank <= bucket.count) return bucket.middle_ns();
        rank -= bucket.count;
    }
    return 0;
}

}  // namespace upc::statistics
