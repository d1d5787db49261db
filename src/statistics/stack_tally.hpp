#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>

#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Splits the lines of a report by caller and by stack.
class StackTally {
public:
    // Of all lines together. Each takes some 400 bytes.
    static constexpr std::size_t max_entries = 40'000;

    // The call has a stack.
    void add(const pairing::Call& call, std::uint32_t line);
    // The row has its summary.
    void fill(ReportRow& row, std::uint32_t line, bool raw) const;

private:
    using Entries = std::unordered_map<std::uint32_t, std::uint32_t>;  // id to place in `groups_`
    struct Group {
        StackLine line;
        Accumulator sums;
    };
    struct Line {
        Entries callers;
        Entries stacks;
    };

    void add_to(Entries& entries, std::uint32_t id, const pairing::Call& call);
    [[nodiscard]] StackTable table_of(const Entries& entries, const CallSummary& whole,
                                      bool raw) const;

    std::unordered_map<std::uint32_t, Line> lines_;
    std::deque<Group> groups_;
};

}  // namespace upc::statistics
