#pragma once

#include <map>

#include "scope.hpp"

namespace upc::values {

// What a Go function with DWARF returns. Several results become the members of one value.
Result<Object> go_results(const VariableScope& scope);

// Where each parameter arrives, by its name; none is listed if that depends on one that is not
// known. Nothing if the function table cannot tell whether DWARF has them all.
using GoParameterPlaces = std::map<std::string, model::Location>;
std::optional<GoParameterPlaces> go_parameter_places(const VariableScope& scope);

// Whether a place that DWARF gives among the caller's arguments may be that of one part of the
// parameter, as whole_go_value() describes.
bool is_inside_go_parameter(const VariableScope& scope, const std::string& name,
                            std::int64_t frame_offset);

}  // namespace upc::values
