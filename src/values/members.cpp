#include "members.hpp"

#include <deque>
#include <set>

namespace upc::values {
namespace {

using model::Member;
using model::Type;

// Go's embedded structs are ordinary members whose own members may be named directly.
bool lends_members(const Member& member) {
    return member.name.empty() || member.is_base || member.type->name.ends_with("." + member.name);
}

FoundMember inside(const FoundMember& holder, Member member) {
    member.offset_bits += holder.member.offset_bits;
    const Type* base = member.is_virtual_base ? member.type : holder.virtual_base;
    return {std::move(member), base};
}

// The least deeply inherited or embedded member hides the others. Those of an anonymous struct or
// union count as their holder's own.
std::optional<FoundMember> find_exactly(const Type& type, std::string_view name) {
    std::set<const Type*> searched;
    std::deque<FoundMember> holders{{.member = {.type = &type}}};
    while (!holders.empty()) {
        const FoundMember holder = std::move(holders.front());
        holders.pop_front();
        if (!searched.insert(holder.member.type).second) continue;
        for (const Member& member : holder.member.type->members) {
            if (member.name == name || (member.is_base && member.type->name == name))
                return inside(holder, member);
            if (member.name.empty() && !member.is_base) {
                holders.push_front(inside(holder, member));
            } else if (lends_members(member)) {
                holders.push_back(inside(holder, member));
            }
        }
    }
    return std::nullopt;
}

void list_members(const Type& type, std::set<const Type*>& listed,
                  std::vector<std::string>& names) {
    if (!listed.insert(&type).second) return;
    for (const Member& member : type.members) {
        if (member.name.empty()) list_members(*member.type, listed, names);
        if (!member.name.empty() && !member.is_artificial) names.push_back(member.name);
    }
}

}  // namespace

// Rust calls a tuple's first member __0, and gcc a lambda's captured x __x.
std::optional<FoundMember> find_member(const Type& type, const std::string& name) {
    const std::optional<FoundMember> found = find_exactly(type, name);
    return found ? found : find_exactly(type, "__" + name);
}

std::vector<std::string> member_names(const Type& type) {
    std::set<const Type*> listed;
    std::vector<std::string> names;
    list_members(type, listed, names);
    return names;
}

}  // namespace upc::values
