#pragma once

#include <vector>

#include "uprobe-count/resolve/target.hpp"

namespace upc::resolve {

// One target for each probe that the point names, with all its sites. May be empty.
std::vector<Target> usdt_targets(const Binary& binary, const spec::Point& point);

Diagnostic usdt_not_found(const Binary& binary, const spec::Point& point);

}  // namespace upc::resolve
