// The kernel's refusals in the user's terms.
#pragma once

#include <optional>

#include "uprobe-count/install/packing.hpp"
#include "uprobe-count/tracefs/listings.hpp"

namespace upc::install {

// `logged` is the kernel's entry for this line, if it made one and still has it.
Diagnostic explain_refused_definition(const model::Plan& plan, const model::Site& site,
                                      const DefinitionLine& line, int error_number,
                                      const std::optional<tracefs::LoggedError>& logged);

// The site was defined, but could not be enabled.
Diagnostic explain_refused_site(const model::Plan& plan, const model::Site& site, int error_number);

}  // namespace upc::install
