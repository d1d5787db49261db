#include "stack_tally.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

constexpr std::uint32_t rest_id = UINT32_MAX;
// Above the groups in which the lines themselves claim time.
constexpr std::uint32_t first_group = 1U << 31U;

}  // namespace

void StackTally::add(const pairing::Call& call, Room& room) {
    add_to(callers_, call.stack->caller_id, call, room);
    if (!call.stack->frames.empty()) add_to(stacks_, call.stack->id, call, room);
}

void StackTally::add_to(Entries& entries, std::uint32_t id, const pairing::Call& call, Room& room) {
    if (room.entries >= max_entries && !entries.contains(id)) id = rest_id;
    const auto [found, is_new] = entries.try_emplace(id);
    Entry& entry = found->second;
    if (is_new) {
        entry.line =
            id == rest_id ? StackLine{.is_rest = true} : StackLine{.backtrace = *call.stack};
        entry.group = first_group | room.groups++;
        ++room.entries;
    }
    entry.sums.add(call, call.claim(entry.group));
}

void StackTally::merge(const StackTally& other) {
    for (const auto table : {&StackTally::callers_, &StackTally::stacks_}) {
        for (const auto& [id, entry] : other.*table) {
            const auto [found, is_new] = (this->*table).try_emplace(id);
            if (is_new) found->second.line = entry.line;
            found->second.sums.merge(entry.sums);
        }
    }
}

StackTable StackTally::table_of(const Entries& entries, const CallSummary& whole, bool raw) {
    std::vector<const Entry*> sorted;
    StackTable table{.calls_without_record = whole.calls().value};
    for (const auto& [id, entry] : entries) {
        sorted.push_back(&entry);
        table.calls_without_record -= entry.sums.calls();
    }
    std::ranges::sort(sorted, std::greater(), [raw](const Entry* entry) {
        return std::tuple(!entry->line.is_rest, entry->sums.total_ns(raw), entry->sums.calls(),
                          ~entry->line.backtrace.id);
    });
    Coverage coverage = whole.coverage();
    coverage.all_calls &= table.calls_without_record == 0;
    for (const Entry* entry : sorted) {
        table.lines.emplace_back(entry->line).summary = entry->sums.summary(raw, coverage);
    }
    return table;
}

void StackTally::fill(ReportRow& row, bool raw) const {
    if (callers_.empty()) return;
    row.callers = table_of(callers_, row.summary, raw);
    row.stacks = table_of(stacks_, row.summary, raw);
}

}  // namespace upc::statistics
