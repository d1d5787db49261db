// BTF has nothing like Rust's enums with data. One is written as a struct whose first member is the
// tag, an enum with an enumerator for each variant, and whose other members are the variants. The
// variant that has no enumerator holds for all other numbers.
#pragma once

#include <string_view>

#include "uprobe-count/model/type.hpp"

namespace upc::model {

constexpr std::string_view tag_member_name = "<tag>";

inline bool is_tagged_union(const Type& type) {
    return !type.members.empty() && type.members.front().name == tag_member_name &&
           type.members.front().type->kind == Type::Kind::enumeration;
}

}  // namespace upc::model
