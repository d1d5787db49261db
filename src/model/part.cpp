#include "uprobe-count/model/part.hpp"

namespace upc::model {

void insert_rows(Part& part, RowIndex place, const std::vector<Row>& rows) {
    if (rows.empty()) return;
    const auto renumber = [&](RowIndex& row) {
        if (row >= place) row += rows.size();
    };
    for (Site& site : part.plan.sites) {
        for (Action& action : site.actions) renumber(action.row);
    }
    for (StoppedRow& stopped : part.stopped) renumber(stopped.row);
    for (StoppedRow& stopped : part.stopped_sharing) renumber(stopped.row);
    for (Row& row : part.plan.rows) {
        if (row.call && row.call->pointer_row) renumber(*row.call->pointer_row);
    }
    part.plan.rows.insert(part.plan.rows.begin() + place, rows.begin(), rows.end());
}

}  // namespace upc::model
