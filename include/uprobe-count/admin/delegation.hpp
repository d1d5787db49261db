// Lets the members of a group trace without privilege. Both functions need root, and what they do
// lasts until the machine restarts.
//
// A member could be allowed to make instances, but their files would be root's. So root makes a
// pool of them beforehand, and members take turns in those.
#pragma once

#include <cstddef>
#include <string>

#include "uprobe-count/base/result.hpp"

namespace upc::admin {

constexpr std::size_t default_pool_size = 8;
constexpr std::size_t max_pool_size = 1024;

// `group` is a name or a number. A second call changes the group, or adds instances. Gives the size
// of the pool.
Result<std::size_t> delegate(const std::string& group, std::size_t instances);

// Takes the permission away first, and then removes the instances that nobody is using. Gives
// whether there was anything to undo.
Result<bool> undo_delegation();

}  // namespace upc::admin
