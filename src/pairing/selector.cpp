#include "uprobe-count/pairing/selector.hpp"

namespace upc::pairing {

Selector::Selector(Selection selection) : selection_(std::move(selection)) {
    if (!selection_.where.empty()) condition_.emplace(selection_.where, filter::Use::condition);
}

void Selector::preview(const model::Part& part) {
    if (condition_) condition_->preview(part);
}

Result<> Selector::use_part(const model::Part& part) {
    if (selection_.since_ns) since_ns_ = part.origin.start_ns + *selection_.since_ns;
    if (selection_.until_ns) until_ns_ = part.origin.start_ns + *selection_.until_ns;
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

}  // namespace upc::pairing
