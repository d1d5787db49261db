#pragma once

#include <cstdint>
#include <map>

#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Splits one line of a report by caller and by stack.
class StackTally {
public:
    // Of all lines together. Each takes some 400 bytes.
    static constexpr std::size_t max_entries = 40'000;

    // What the lines of a report share.
    struct Room {
        std::size_t entries = 0;
        std::uint32_t groups = 0;
    };

    // The call has a stack.
    void add(const pairing::Call& call, Room& room);
    void merge(const StackTally& other);
    [[nodiscard]] std::size_t size() const { return callers_.size() + stacks_.size(); }
    // The row has its summary.
    void fill(ReportRow& row, bool raw) const;

private:
    struct Entry {
        StackLine line;
        std::uint32_t group = 0;  // in which its calls claim time
        Accumulator sums;
    };
    using Entries = std::map<std::uint32_t, Entry>;  // by the id of the caller or the stack

    static void add_to(Entries& entries, std::uint32_t id, const pairing::Call& call, Room& room);
    static StackTable table_of(const Entries& entries, const CallSummary& whole, bool raw);

    Entries callers_;
    Entries stacks_;
};

}  // namespace upc::statistics
