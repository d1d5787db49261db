#include "uprobe-count/pairing/selector.hpp"

namespace upc::pairing {
namespace {

Result<filter::Condition> parse_for(const std::string& where, const model::Part* part) {
    TRY_ASSIGN(filter::Condition condition, filter::parse({.text = where, .end = where.size()}));
    if (part != nullptr) TRY(Predicate::check(condition, *part));
    return condition;
}

}  // namespace

void Selector::preview(const model::Part& part) {
    if (checked_ || selection_.where.empty()) return;
    checked_ = static_cast<bool>(parse_for(selection_.where, &part));
}

Result<> Selector::use_part(const model::Part& part) {
    if (selection_.since_ns) since_ns_ = part.origin.start_ns + *selection_.since_ns;
    if (selection_.until_ns) until_ns_ = part.origin.start_ns + *selection_.until_ns;
    if (selection_.where.empty()) return {};
    Result<filter::Condition> condition = parse_for(selection_.where, checked_ ? nullptr : &part);
    if (!condition) return condition.take_error().usage();
    checked_ = true;
    predicate_.emplace(*std::move(condition), part.plan, selection_.raw);
    return {};
}

bool Selector::admits_rank(std::int64_t rank) const {
    return !predicate_ || predicate_->may_hold_in_rank(rank);
}

}  // namespace upc::pairing
