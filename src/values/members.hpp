// Which member of a struct or class a name means.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/type.hpp"

namespace upc::values {

struct FoundMember {
    model::Member member;                       // with its offset from the outermost type
    const model::Type* virtual_base = nullptr;  // the innermost on the way, which voids that offset
};

std::optional<FoundMember> find_member(const model::Type& type, const std::string& name);

// Inherited ones too.
std::vector<std::string> member_names(const model::Type& type);

}  // namespace upc::values
