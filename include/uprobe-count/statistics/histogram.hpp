#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace upc::statistics {

// Counts durations in 64 buckets for each power of two, so that a bucket's middle is within 0.8%
// of all that it holds. A count is one byte, which carries into a wide one only in busy buckets,
// and only the range in use is stored: a typical function takes well under a kilobyte.
class Histogram {
public:
    struct Bucket {
        std::uint64_t low_ns = 0;
        std::uint64_t high_ns = 0;  // one past the last
        std::uint64_t count = 0;

        [[nodiscard]] std::uint64_t middle_ns() const { return low_ns + (high_ns - low_ns) / 2; }
    };

    void add(std::uint64_t nanoseconds) {
        const std::size_t bucket = bucket_of(nanoseconds);
        if (bucket - first_ >= counts_.size()) widen(bucket);
        if (++counts_[bucket - first_] == 0) carry(bucket, 1);
    }
    void add(std::uint64_t nanoseconds, std::uint64_t count);

    // Those that are not empty, in ascending order.
    [[nodiscard]] std::vector<Bucket> buckets() const;
    // One for each power of two from the first to the last that is not empty. All that is
    // under `floor_ns` shares one, from 0.
    [[nodiscard]] std::vector<Bucket> octaves(std::uint64_t floor_ns = 0) const;
    // The middle of the bucket that holds the sample of this rank, counting from 1.
    [[nodiscard]] std::uint64_t sample_ns(std::uint64_t rank) const;

private:
    static constexpr unsigned precision_bits = 6;

    static std::size_t bucket_of(std::uint64_t nanoseconds) {
        const unsigned shift = std::bit_width(nanoseconds >> (precision_bits + 1));
        return (std::size_t{shift} << precision_bits) + (nanoseconds >> shift);
    }
    [[nodiscard]] Bucket bucket_at(std::size_t bucket) const;
    void widen(std::size_t bucket);
    void carry(std::size_t bucket, std::uint64_t carries);

    std::size_t first_ = 0;
    std::vector<std::uint8_t> counts_;
    std::size_t first_carry_ = 0;
    std::vector<std::uint64_t> carries_;
};

}  // namespace upc::statistics
