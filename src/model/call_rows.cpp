#include "uprobe-count/model/call_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "uprobe-count/base/unique.hpp"

namespace upc::model {

std::string call_row_name(const CallEdge& edge) {
    return fmt::format("{} -> {} ({})", edge.from, edge.to, edge.place);
}

RowIndex row_of_target(Plan& plan, RowIndex pointer_row, const CallEdge& target) {
    auto row = std::ranges::find_if(plan.rows, [&](const Row& one) {
        return one.call && one.call->pointer_row == pointer_row && one.call->to == target.to &&
               one.call->library == target.library;
    });
    if (row == plan.rows.end()) {
        Row added = plan.rows[pointer_row];
        CallEdge& edge = *added.call;
        edge.to = target.to;
        edge.symbol = target.symbol;
        edge.library = target.library;
        edge.pointer_row = pointer_row;
        added.name = call_row_name(edge);
        row = plan.rows.insert(row, std::move(added));
    }
    std::vector<LinkAddress>& callees = row->call->callees;
    for (const LinkAddress callee : target.callees) {
        add_once(callees, callee);
    }
    return row - plan.rows.begin();
}

std::set<RowIndex> rows_beneath(const Plan& plan, const std::set<RowIndex>& stopped) {
    std::set<std::string_view> reached;
    for (const RowIndex row : stopped) {
        if (plan.rows[row].call) reached.insert(plan.rows[row].call->to);
    }
    std::set<RowIndex> found;
    for (bool has_grown = !reached.empty(); std::exchange(has_grown, false);) {
        for (RowIndex index = 0; index < plan.rows.size(); ++index) {
            const std::optional<CallEdge>& edge = plan.rows[index].call;
            if (!edge || stopped.contains(index)) continue;
            const bool lost_its_pointer = edge->pointer_row && stopped.contains(*edge->pointer_row);
            if (!lost_its_pointer && !(edge->is_nested && reached.contains(edge->from))) continue;
            found.insert(index);
            has_grown |= reached.insert(edge->to).second;
        }
    }
    return found;
}

}  // namespace upc::model
