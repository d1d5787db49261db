// Users and groups, wherever the system keeps them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace upc::process {

struct UserIds {
    uid_t id = 0;
    gid_t group = 0;
};

struct User : UserIds {
    std::vector<gid_t> groups;
    std::string name;  // empty if the system does not know the id
    std::string home;
};

// Who ran sudo, if this process is root through it.
std::optional<UserIds> sudo_caller();

// These two run other programs, so call them before any probe is in place.
User describe_user(UserIds ids);
std::optional<gid_t> group_named(const std::string& name);

}  // namespace upc::process
