#pragma once

#include <nlohmann/json_fwd.hpp>

#include "uprobe-count/model/recipe.hpp"

namespace upc::model {

void to_json(nlohmann::json& json, const Recipe& recipe);
// As is the library's way, throws nlohmann::json::exception for a member of the wrong type. A
// recipe with an operation that this version does not know is read as an unavailable value.
void from_json(const nlohmann::json& json, Recipe& recipe);

}  // namespace upc::model
