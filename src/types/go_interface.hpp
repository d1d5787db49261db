#pragma once

#include "record.hpp"
#include "uprobe-count/types/btf.hpp"

namespace upc::types {

// Nil, or the name of the type that it holds. It keeps its two words as members.
model::Value go_interface(model::Value words, const model::InterfaceRecipe& recipe,
                          const Record& record, const BtfReader& symbols);

}  // namespace upc::types
