#include "uprobe-count/model/plan.hpp"

#include <algorithm>
#include <array>
#include <iterator>

namespace upc::model {

bool JumpCondition::holds(std::uint64_t flags) const {
    const auto bit = [flags](unsigned number) { return (flags >> number & 1U) != 0; };
    const bool carry = bit(0);
    const bool parity = bit(2);
    const bool zero = bit(6);
    const bool sign = bit(7);
    const bool overflow = bit(11);
    const bool less = sign != overflow;
    // Each odd code is the opposite of the even one before it.
    const std::array even = {overflow, carry,  zero, carry || zero,
                             sign,     parity, less, less || zero};
    return even.at(code >> 1U & 7U) != ((code & 1U) != 0);
}

void append(Plan& plan, Plan more) {
    const auto first_binary = static_cast<std::uint32_t>(plan.binaries.size());
    const auto first_row = static_cast<RowIndex>(plan.rows.size());
    for (Row& row : more.rows) row.binary += first_binary;
    for (Site& site : more.sites) {
        site.binary += first_binary;
        for (Action& action : site.actions) action.row += first_row;
    }
    std::ranges::move(more.binaries, std::back_inserter(plan.binaries));
    std::ranges::move(more.rows, std::back_inserter(plan.rows));
    std::ranges::move(more.sites, std::back_inserter(plan.sites));
    std::ranges::move(more.skipped, std::back_inserter(plan.skipped));
}

}  // namespace upc::model
