#include "stack_tally.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

constexpr std::uint32_t rest_id = UINT32_MAX;
// Above the groups in which the lines themselves claim time.
constexpr std::uint32_t first_group = 1U << 31U;

}  // namespace

std::uint32_t StackTally::Room::number_of(const model::Backtrace& stack, bool is_caller) {
    const std::uint32_t id = is_caller ? stack.caller_id : stack.id;
    const std::uint64_t key = std::uint64_t{id} << 1U | (is_caller ? 1U : 0U);
    if (const auto known = by_id_.find(key); known != by_id_.end()) return known->second;
    recording::Archive contents;
    contents.write(is_caller);
    // Unknown callers differ by the reason.
    contents.write(is_caller && stack.caller ? model::Backtrace{.caller = stack.caller}
                   : is_caller               ? model::Backtrace{.stopped = stack.stopped}
                                             : stack);
    const std::uint32_t number =
        by_contents_.try_emplace(contents.take_bytes(), by_contents_.size()).first->second;
    if (id != model::Backtrace::no_id) by_id_[key] = number;
    return number;
}

StackTally::Entry& StackTally::entry_for(Entries& entries, const model::Backtrace* stack,
                                         bool is_caller, Room& room) {
    std::uint32_t number = stack != nullptr ? room.number_of(*stack, is_caller) : rest_id;
    if (room.entries >= max_entries && !entries.contains(number)) number = rest_id;
    const auto [found, is_new] = entries.try_emplace(number);
    Entry& entry = found->second;
    if (is_new) {
        entry.line =
            number == rest_id ? StackLine{.is_rest = true} : StackLine{.backtrace = *stack};
        entry.group = first_group | room.groups++;
        ++room.entries;
    }
    return entry;
}

void StackTally::add(const pairing::Call& call, Room& room) {
    Entry& caller = entry_for(callers_, call.stack, true, room);
    caller.sums.add(call, call.claim(caller.group));
    if (call.stack->frames.empty()) return;
    Entry& stack = entry_for(stacks_, call.stack, false, room);
    stack.sums.add(call, call.claim(stack.group));
}

void StackTally::resume(const StackTally& stored, Room& room,
                        std::map<std::uint32_t, std::uint32_t>& groups) {
    for (const auto table : {&StackTally::callers_, &StackTally::stacks_}) {
        for (const auto& [number, more] : stored.*table) {
            Entry& entry =
                entry_for(this->*table, more.line.is_rest ? nullptr : &more.line.backtrace,
                          table == &StackTally::callers_, room);
            entry.sums.merge(more.sums);
            groups[more.group] = entry.group;
        }
    }
}

void StackTally::pack(recording::Archive& archive) {
    for (Entries* entries : {&callers_, &stacks_}) {
        const std::size_t count = archive.length(entries->size());
        for (std::uint32_t number = 0; archive.is_reading() && number < count; ++number) {
            if (archive.require(number <= 2 * max_entries)) (*entries)[number];
        }
        for (auto& [number, entry] : *entries)
            archive(entry.line.backtrace, entry.line.is_rest, entry.group, entry.sums);
    }
}

void StackTally::merge(const StackTally& other) {
    for (const auto table : {&StackTally::callers_, &StackTally::stacks_}) {
        for (const auto& [id, entry] : other.*table) {
            const auto [found, is_new] = (this->*table).try_emplace(id);
            if (is_new) found->second = {entry.line, entry.group};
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
                          ~entry->group);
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
