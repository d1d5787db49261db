#include "uprobe-count/code/exclusive_calls.hpp"

#include <algorithm>
#include <set>

namespace upc::code {
namespace {

using RolesByAddress = std::map<LinkAddress, Instruction::Role>;

// The architecture promises progress to no longer sequence.
constexpr std::uint64_t max_sequence_instructions = 32;

RolesByAddress exclusive_accesses(const elf::File& file, const Code& code) {
    std::vector<LinkAddress> addresses;
    for (const elf::Section& section : file.sections()) {
        if (section.is_code)
            file.machine().find_exclusive_accesses(section.bytes, section.range.begin, addresses);
    }
    RolesByAddress accesses;
    for (const LinkAddress address : addresses) {
        if (const std::optional<Instruction> access = code.instruction_at(address))
            accesses.emplace(address, access->role);
    }
    return accesses;
}

// The functions whose accesses are all loads, or all stores.
RolesByAddress one_sided_functions(const Code& code, const RolesByAddress& accesses) {
    RolesByAddress functions;
    std::set<LinkAddress> two_sided;
    for (const auto& [address, role] : accesses) {
        const std::optional<AddressRange> function = code.extent_at(address);
        if (function && functions.emplace(function->begin, role).first->second != role)
            two_sided.insert(function->begin);
    }
    std::erase_if(functions, [&](const auto& one) { return two_sided.contains(one.first); });
    return functions;
}

// A lone load is also how a program waits for an event. So a call of one counts only in a function
// that has a store as well.
RolesByAddress calls_of_one_side(const Code& code, const ReferenceIndex& references,
                                 RolesByAddress accesses) {
    const RolesByAddress sides = one_sided_functions(code, accesses);
    if (sides.empty()) return {};
    std::vector<LinkAddress> targets;
    for (const auto& [function, role] : sides) targets.push_back(function);
    RolesByAddress calls;
    for (const auto& [function, found] : references.branches_to(targets)) {
        for (const machine::Reference& call : found.calls)
            calls.emplace(call.from, sides.at(function));
        for (const machine::Reference& jump : found.jumps) {
            const std::optional<Instruction> tail_call = code.instruction_at(jump.from);
            if (tail_call && tail_call->flow == Instruction::Flow::jump)
                calls.emplace(jump.from, sides.at(function));
        }
    }
    accesses.insert(calls.begin(), calls.end());
    const RolesByAddress unpaired = one_sided_functions(code, accesses);
    std::erase_if(calls, [&](const auto& call) {
        const std::optional<AddressRange> caller = code.extent_at(call.first);
        return !caller || unpaired.contains(caller->begin);
    });
    return calls;
}

void add_callees_within(const Code& code, AddressRange range, std::vector<AddressRange>& callees) {
    const std::uint64_t step = code.machine().code_sizes().fixed_length_bytes;
    if (range.size() > max_sequence_instructions * step) return;
    for (LinkAddress address = range.begin + step; address < range.end; address = address + step) {
        const std::optional<Instruction> one = code.instruction_at(address);
        if (!one || one->flow != Instruction::Flow::call || !one->target) continue;
        if (const std::optional<AddressRange> callee = code.extent_at(*one->target))
            callees.push_back(*callee);
    }
}

}  // namespace

ExclusiveCalls find_exclusive_calls(const elf::File& file, const Code& code,
                                    const ReferenceIndex& references) {
    RolesByAddress accesses = exclusive_accesses(file, code);
    ExclusiveCalls found{.roles = calls_of_one_side(code, references, accesses)};
    accesses.insert(found.roles.begin(), found.roles.end());
    std::optional<LinkAddress> load;
    for (const auto& [address, role] : accesses) {
        const bool is_load = role == Instruction::Role::load_exclusive;
        if (load && !is_load) add_callees_within(code, {*load, address}, found.callees);
        load = is_load ? std::optional(address) : std::nullopt;
    }
    std::ranges::sort(found.callees);
    return found;
}

}  // namespace upc::code
