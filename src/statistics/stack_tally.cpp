#include "stack_tally.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

constexpr std::uint32_t rest_id = UINT32_MAX;
// Above the groups in which the lines themselves claim time.
constexpr std::uint32_t first_group = 1U << 31U;

}  // namespace

void StackTally::add(const pairing::Call& call, std::uint32_t line,
                     const model::Calibration* calibration) {
    Line& entries = lines_[line];
    const std::uint64_t resolution_ns =
        calibration == nullptr ? 0 : calibration->resolution_after(call.duration.correction_ns());
    add_to(entries.callers, call.stack->caller_id, call, resolution_ns);
    if (!call.stack->frames.empty()) add_to(entries.stacks, call.stack->id, call, resolution_ns);
}

void StackTally::add_to(Entries& entries, std::uint32_t id, const pairing::Call& call,
                        std::uint64_t resolution_ns) {
    if (figures_.size() >= max_entries && !entries.contains(id)) id = rest_id;
    const auto [entry, is_new] = entries.try_emplace(id, figures_.size());
    if (is_new) {
        figures_.push_back(id == rest_id ? StackLine{.is_rest = true}
                                         : StackLine{.backtrace = *call.stack});
    }
    StackLine& figures = figures_[entry->second];
    ++figures.calls;
    if (!call.timed()) return;
    ++figures.timed;
    figures.total += call.claim(first_group + entry->second).time;
    figures.sum += call.duration;
    figures.self += call.self;
    figures.resolution_ns += resolution_ns;
    figures.max = {std::max(figures.max.raw_ns, call.duration.raw_ns),
                   std::max(figures.max.corrected_ns, call.duration.corrected_ns)};
}

std::vector<StackLine> StackTally::sorted(const Entries& entries, bool raw) const {
    std::vector<StackLine> found;
    found.reserve(entries.size());
    for (const auto& [id, place] : entries) found.push_back(figures_[place]);
    std::ranges::sort(found, std::greater(), [raw](const StackLine& figures) {
        return std::tuple(!figures.is_rest, figures.total.shown_ns(raw), figures.calls,
                          ~figures.backtrace.id);
    });
    return found;
}

void StackTally::fill(ReportRow& row, std::uint32_t line, bool raw) const {
    const auto entries = lines_.find(line);
    if (entries == lines_.end()) return;
    row.callers = sorted(entries->second.callers, raw);
    row.stacks = sorted(entries->second.stacks, raw);
}

}  // namespace upc::statistics
