#include "uprobe-count/pairing/row_identity.hpp"

#include <map>
#include <set>
#include <string_view>

namespace upc::pairing {

void identify_new_rows(const model::Part& part, std::vector<RowIdentity>& identities) {
    if (identities.size() >= part.plan.rows.size()) return;
    // A run has all its rows from the start, so none of them continues another.
    std::set<std::size_t> may_be_continued;
    if (!part.origin.set_name.empty()) {
        for (const model::StoppedRow& stopped : part.stopped) may_be_continued.insert(stopped.row);
    }
    std::map<std::pair<std::string_view, std::string_view>, std::set<std::size_t>> occurrences;
    for (std::size_t index = 0; index < part.plan.rows.size(); ++index) {
        const model::Row& row = part.plan.rows[index];
        const std::string& binary = part.plan.binaries[row.binary].path;
        std::set<std::size_t>& in_use = occurrences[{binary, row.name}];
        if (index == identities.size()) {
            std::size_t occurrence = 0;
            while (in_use.contains(occurrence)) ++occurrence;
            identities.push_back({binary, row.name, occurrence, row.filter});
        }
        if (!may_be_continued.contains(index)) in_use.insert(identities[index].occurrence);
    }
}

}  // namespace upc::pairing
