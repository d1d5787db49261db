// The collections that are shown as their elements. They are known by their names, which BTF keeps.
#pragma once

#include <string_view>

#include "uprobe-count/model/type.hpp"

namespace upc::model {

// Rust's Vec<T>, &[T] and Box<[T]>.
inline bool is_sequence(const Type& type) {
    const std::string_view name = type.name;
    if (type.members.size() != 2) return false;
    if (name.starts_with("Vec<"))
        return type.members[0].name == "buf" && type.members[1].name == "len";
    return name.starts_with("&[") || name.starts_with("&mut [") ||
           name.starts_with("alloc::boxed::Box<[");
}

}  // namespace upc::model
