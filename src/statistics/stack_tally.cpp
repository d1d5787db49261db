#include "stack_tally.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

constexpr std::uint32_t rest_id = UINT32_MAX;
// Above the groups in which the lines themselves claim time.
constexpr std::uint32_t first_group = 1U << 31U;

}  // namespace

void StackTally::add(const pairing::Call& call, std::uint32_t line) {
    Line& entries = lines_[line];
    add_to(entries.callers, call.stack->caller_id, call);
    if (!call.stack->frames.empty()) add_to(entries.stacks, call.stack->id, call);
}

void StackTally::add_to(Entries& entries, std::uint32_t id, const pairing::Call& call) {
    if (groups_.size() >= max_entries && !entries.contains(id)) id = rest_id;
    const auto [entry, is_new] = entries.try_emplace(id, groups_.size());
    if (is_new)
        groups_.push_back(
            {id == rest_id ? StackLine{.is_rest = true} : StackLine{.backtrace = *call.stack}});
    groups_[entry->second].sums.add(call, call.claim(first_group + entry->second));
}

StackTable StackTally::table_of(const Entries& entries, const CallSummary& whole, bool raw) const {
    std::vector<const Group*> groups;
    StackTable table{.calls_without_record = whole.calls().value};
    for (const auto& [id, place] : entries) {
        groups.push_back(&groups_[place]);
        table.calls_without_record -= groups_[place].sums.calls();
    }
    std::ranges::sort(groups, std::greater(), [raw](const Group* group) {
        return std::tuple(!group->line.is_rest, group->sums.total_ns(raw), group->sums.calls(),
                          ~group->line.backtrace.id);
    });
    Coverage coverage = whole.coverage();
    coverage.all_calls &= table.calls_without_record == 0;
    for (const Group* group : groups) {
        table.lines.emplace_back(group->line).summary = group->sums.summary(raw, coverage);
    }
    return table;
}

void StackTally::fill(ReportRow& row, std::uint32_t line, bool raw) const {
    const auto entries = lines_.find(line);
    if (entries == lines_.end()) return;
    row.callers = table_of(entries->second.callers, row.summary, raw);
    row.stacks = table_of(entries->second.stacks, row.summary, raw);
}

}  // namespace upc::statistics
