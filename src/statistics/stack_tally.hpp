#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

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

        // The same for equal callers or stacks, whether they come from records or from a
        // checkpoint.
        std::uint32_t number_of(const model::Backtrace& stack, bool is_caller);

    private:
        std::unordered_map<std::uint64_t, std::uint32_t> by_id_;
        std::unordered_map<std::string, std::uint32_t> by_contents_;
    };

    // The call has a stack.
    void add(const pairing::Call& call, Room& room);
    void merge(const StackTally& other);
    // One that pack() has read. It notes what becomes of the groups of its claims.
    void resume(const StackTally& stored, Room& room,
                std::map<std::uint32_t, std::uint32_t>& groups);
    void pack(recording::Archive& archive);
    [[nodiscard]] std::size_t size() const { return callers_.size() + stacks_.size(); }
    // The row has its summary.
    void fill(ReportRow& row, bool raw) const;

private:
    struct Entry {
        StackLine line;
        std::uint32_t group = 0;  // in which its calls claim time
        Accumulator sums;
    };
    using Entries = std::map<std::uint32_t, Entry>;  // by Room::number_of()

    // `stack` is null for the rest.
    static Entry& entry_for(Entries& entries, const model::Backtrace* stack, bool is_caller,
                            Room& room);
    static StackTable table_of(const Entries& entries, const CallSummary& whole, bool raw);

    Entries callers_;
    Entries stacks_;
};

}  // namespace upc::statistics
