#include "uprobe-count/model/part.hpp"

#include <algorithm>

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

std::vector<std::uint64_t> return_probes_renewed_ns(const Part& part) {
    const std::vector<SiteIndex> originals = original_sites(part.plan);
    std::vector<bool> has_successor(originals.size());
    std::vector<std::uint64_t> stop_ns(part.plan.rows.size(), UINT64_MAX);
    for (const StoppedRow& stopped : part.stopped) {
        if (stopped.row < stop_ns.size()) stop_ns[stopped.row] = stopped.time_ns;
    }
    std::vector<std::uint64_t> renewed_ns(part.plan.rows.size());
    for (auto one = part.generations.rbegin(); one != part.generations.rend(); ++one) {
        if (one->enabled_ns == 0) continue;
        const std::uint64_t disabled_ns = one->disabled_ns.value_or(0);
        for (const SiteIndex index : one->sites) {
            const Site& site = part.plan.sites[index];
            if (site.kind != Site::Kind::returning) continue;
            const bool goes_on = has_successor[originals[index]];
            has_successor[originals[index]] = true;
            if (!goes_on || disabled_ns < part.origin.start_ns) continue;
            for (const Action& action : site.actions) {
                if (disabled_ns < stop_ns[action.row])
                    renewed_ns[action.row] = std::max(renewed_ns[action.row], disabled_ns);
            }
        }
    }
    return renewed_ns;
}

}  // namespace upc::model
