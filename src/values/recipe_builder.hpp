#pragma once

#include "fetch_list.hpp"
#include "object.hpp"
#include "program.hpp"

namespace upc::values {

// Adds the fetches that the object needs. After an error, whose message is a phrase that can follow
// "'x' is", the list is as it was.
Result<model::Recipe> build_recipe(const Object& object, Program& program, FetchList& fetches);

// What to check before trusting a load from pointer + offset.
model::Term pointer_to_check(const model::Term& pointer, std::int64_t offset);

}  // namespace upc::values
