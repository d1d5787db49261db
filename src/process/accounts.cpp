// Clusters keep their accounts in LDAP. The C library reaches that by loading the host's modules,
// which a static build cannot do, so the host's own getent and id are asked. A bare container has
// neither, and there the files in /etc are all that there is.
#include "uprobe-count/process/accounts.hpp"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/helper.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::process {
namespace {

std::optional<std::uint32_t> parse_id(std::string_view text) {
    const std::optional<std::uint64_t> id = parse_unsigned(text);
    return id && *id < UINT32_MAX ? std::optional<std::uint32_t>(*id) : std::nullopt;
}

std::optional<std::uint32_t> id_in(const char* variable) {
    const char* text = std::getenv(variable);
    return parse_id(text != nullptr ? text : "");
}

std::string answer_of(std::vector<std::string> words) {
    const Result<HelperOutput> output = run_helper(std::move(words));
    return output ? output->answer : "";
}

std::string local_entries(const std::string& database) {
    const Result<std::string> text = read_file("/etc/" + database);
    return text ? *text : "";
}

// The text is like /etc/passwd or /etc/group, and `next` is fgetpwent or fgetgrent.
void for_each_entry(std::string text, auto next, auto visit) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(
        ::fmemopen(text.data(), text.size(), "r"), &std::fclose);
    if (!stream) return;
    while (const auto* entry = next(stream.get())) visit(*entry);
}

std::optional<User> account_of(uid_t id) {
    std::optional<User> found;
    const std::string answer = answer_of({"getent", "--", "passwd", std::to_string(id)});
    for_each_entry(answer + local_entries("passwd"), ::fgetpwent, [&](const passwd& one) {
        if (!found && one.pw_uid == id) found = {{id, one.pw_gid}, {}, one.pw_name, one.pw_dir};
    });
    return found;
}

std::vector<gid_t> groups_of(const std::string& name) {
    std::vector<gid_t> ids;
    const std::string numbers = answer_of({"id", "-G", "--", name});
    for (const std::string_view word : split(trim(numbers), ' ')) {
        if (const std::optional<std::uint32_t> id = parse_id(word)) ids.push_back(*id);
    }
    if (!ids.empty()) return ids;
    for_each_entry(local_entries("group"), ::fgetgrent, [&](const group& one) {
        for (char* const* member = one.gr_mem; *member != nullptr; ++member) {
            if (name == *member) ids.push_back(one.gr_gid);
        }
    });
    return ids;
}

}  // namespace

std::optional<UserIds> sudo_caller() {
    const std::optional<std::uint32_t> id = id_in("SUDO_UID");
    if (::geteuid() != 0 || !id || *id == 0) return std::nullopt;
    if (const std::optional<std::uint32_t> group = id_in("SUDO_GID")) return UserIds{*id, *group};
    const std::optional<User> account = account_of(*id);
    return UserIds{*id, account ? account->group : *id};
}

User describe_user(UserIds ids) {
    User user = account_of(ids.id).value_or(User{ids});
    user.group = ids.group;
    if (!user.name.empty()) user.groups = groups_of(user.name);
    if (std::ranges::count(user.groups, user.group) == 0) user.groups.push_back(user.group);
    return user;
}

std::optional<gid_t> group_named(const std::string& name) {
    std::optional<gid_t> found;
    // A directory may know a group by several spellings, and answers with its own.
    for_each_entry(answer_of({"getent", "--", "group", name}), ::fgetgrent,
                   [&](const group& one) { found = one.gr_gid; });
    if (found) return found;
    for_each_entry(local_entries("group"), ::fgetgrent, [&](const group& one) {
        if (!found && name == one.gr_name) found = one.gr_gid;
    });
    return found;
}

}  // namespace upc::process
