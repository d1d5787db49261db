#pragma once

#include <optional>
#include <string>

#include "uprobe-count/model/plan.hpp"

namespace upc::process {

std::optional<model::FileIdentity> identity_at(const std::string& path);
bool is_same_inode(const model::FileIdentity& one, const model::FileIdentity& other);

}  // namespace upc::process
