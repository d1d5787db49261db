#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <vector>

#include "uprobe-count/model/part.hpp"

namespace upc::pairing {

// Rows of plans with equal identities are one row of a report, whichever parts they are in.
struct RowIdentity {
    std::string binary;
    std::string name;
    std::size_t occurrence = 0;  // tells apart rows of one name that count at the same time
    std::string filter;

    auto operator<=>(const RowIdentity&) const = default;
};

// Appends the identities of the rows that the part has gained. In a probe set, a row that is added
// again continues the stopped one of its name.
void identify_new_rows(const model::Part& part, std::vector<RowIdentity>& identities);

}  // namespace upc::pairing
