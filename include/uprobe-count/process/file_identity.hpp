#pragma once

#include <optional>
#include <string>

#include "uprobe-count/model/plan.hpp"

namespace upc::process {

std::optional<model::FileIdentity> identity_at(const std::string& path);
// The same text for two paths only if they lead to one file, which has not changed. A directory is
// known by its inode alone. Empty if there is none.
std::string describe_identity(const std::string& path);
bool is_same_inode(const model::FileIdentity& one, const model::FileIdentity& other);

}  // namespace upc::process
