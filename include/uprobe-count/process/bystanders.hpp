// A probe traps in every process that maps its file, whether or not that process is traced.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "uprobe-count/model/plan.hpp"

namespace upc::process {

// Whether it is a library that is installed for all programs.
bool is_installed_library(const model::ProbedBinary& binary);

// Says how many processes now run the binary's code, apart from `traced` and this one. Nothing if
// none seems to.
std::optional<std::string> describe_bystanders(const model::ProbedBinary& binary,
                                               std::span<const std::int32_t> traced);

}  // namespace upc::process
