#include "uprobe-count/pairing/selector.hpp"

#include <algorithm>
#include <utility>

namespace upc::pairing {

Selector::Selector(Selection selection) : selection_(std::move(selection)) {
    if (!selection_.where.empty()) condition_.emplace(selection_.where, filter::Use::condition);
}

void Selector::preview(const model::Part& part) {
    if (condition_) condition_->preview(part);
}

Result<> Selector::use_part(const model::Part& part) {
    const std::uint64_t start_ns = part.origin.start_ns;
    if (std::exchange(part_start_ns_, start_ns) != start_ns)
        part_end_ns_ = part.end_ns.value_or(part.complete_before_ns.value_or(start_ns));
    const auto time_of = [&](std::uint64_t limit_ns, bool is_from_end) {
        return is_from_end ? part_end_ns_ - std::min(limit_ns, part_end_ns_) : start_ns + limit_ns;
    };
    if (selection_.since_ns) since_ns_ = time_of(*selection_.since_ns, selection_.since_end);
    if (selection_.until_ns) until_ns_ = time_of(*selection_.until_ns, selection_.until_end);
    return condition_ ? condition_->use_part(part, selection_.raw) : Result<>();
}

std::vector<filter::Condition> Selector::outer_uses() const {
    return condition_ ? condition_->outer_uses() : std::vector<filter::Condition>();
}

std::optional<bool> Selector::accepts_from_entry(const Call& call) const {
    if (!in_range(call.time_ns)) return false;
    const std::optional<bool> holds = condition_ ? (*condition_)->holds_from_entry(call) : true;
    return selection_.unfinished && holds == true ? std::nullopt : holds;
}

bool Selector::admits_rank(std::int64_t rank) const {
    return !condition_ || (*condition_)->may_hold_in_rank(rank);
}

std::optional<bool> Selector::admits_row(model::RowIndex row) const {
    return condition_ ? (*condition_)->holds_in_row(row) : true;
}

}  // namespace upc::pairing
