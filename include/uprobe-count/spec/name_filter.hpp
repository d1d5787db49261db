#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "uprobe-count/base/result.hpp"

namespace upc::spec {

// perf's filters over names: globs joined by `|`, `&`, `!` and parentheses, as in 'get* & !*slow'.
// `matches` says whether one glob holds.
Result<bool> passes_name_filter(const std::string& filter,
                                const std::function<bool(const std::string& glob)>& matches);

}  // namespace upc::spec
