#include "stack_slots.hpp"

#include <algorithm>

#include "passed_addresses.hpp"
#include "uprobe-count/machine/instruction.hpp"

namespace upc::values {
namespace {

using model::LinkAddress;
using model::Location;
using model::Register;
using model::Term;

struct StackAccess {
    enum class Kind : std::uint8_t { read, store, address };

    LinkAddress at;
    Kind kind = Kind::read;
    std::int64_t begin = 0;  // from the frame address
    std::int64_t end = 0;
};

std::optional<StackAccess> access_of(const machine::Instruction& instruction, Register base,
                                     Register stack_pointer) {
    using Kind = StackAccess::Kind;
    if (const auto& memory = instruction.memory; memory && memory->base == base) {
        const bool is_address = memory->indexed || (!memory->read && !memory->written);
        const Kind kind = is_address ? Kind::address : (memory->written ? Kind::store : Kind::read);
        return StackAccess{instruction.address, kind, memory->displacement,
                           memory->displacement + (is_address ? 1 : memory->size_bytes)};
    }
    for (const machine::Assignment& copy : instruction.assignments()) {
        if (copy.source == base && copy.destination != stack_pointer)
            return StackAccess{instruction.address, Kind::address, copy.addend, copy.addend + 1};
    }
    return std::nullopt;
}

// Nothing where they cannot all be placed, as in a frame that is reached through two registers.
// There the arguments are reached by the frame pointer, and `only_arguments` leaves out the rest.
std::optional<std::vector<StackAccess>> stack_accesses(const resolve::Binary& binary,
                                                       const CompiledFunction& function,
                                                       bool only_arguments = false) {
    const std::optional<model::AddressRange> extent = binary.frames().extent_at(function.entry);
    if (!extent) return std::nullopt;
    const Result<std::shared_ptr<const code::Body>> body = binary.code().body_at(function.entry);
    if (!body) return std::nullopt;
    const Register stack_pointer = binary.machine().registers().stack_pointer;
    std::vector<StackAccess> accesses;
    for (const machine::Instruction& instruction : (*body)->instructions_in(*extent)) {
        for (const Register base : {stack_pointer, binary.machine().registers().frame_pointer}) {
            std::optional<StackAccess> access = access_of(instruction, base, stack_pointer);
            if (!access) continue;
            const auto rule = binary.frames().rule_at(instruction.address);
            if (!rule || rule->indirect ||
                (base == stack_pointer && rule->reg != base && !only_arguments))
                return std::nullopt;
            if (rule->reg != base) continue;
            accesses.push_back({access->at, access->kind, access->begin - rule->offset,
                                access->end - rule->offset});
        }
    }
    return accesses;
}

bool overlaps(const StackAccess& access, std::int64_t begin, std::uint64_t size_bytes) {
    return access.end > begin && access.begin < begin + static_cast<std::int64_t>(size_bytes);
}

Location stored_parts(const Location& location, std::int64_t begin, std::uint64_t size_bytes,
                      std::vector<StackAccess> accesses) {
    std::ranges::sort(accesses, {}, &StackAccess::begin);
    std::vector<std::pair<std::uint64_t, std::uint64_t>> runs;
    for (const StackAccess& access : accesses) {
        if (access.kind == StackAccess::Kind::read || !overlaps(access, begin, size_bytes))
            continue;
        if (access.kind == StackAccess::Kind::address) return location;
        const std::uint64_t from = std::max(access.begin, begin) - begin;
        if (runs.empty() || from > runs.back().second) runs.emplace_back(from, from);
        runs.back().second = std::max<std::uint64_t>(runs.back().second, access.end - begin);
    }
    if (runs.size() == 1 && runs.front().first == 0 && runs.front().second >= size_bytes)
        return location;
    Location stored;
    for (const auto& [from, to] : runs) {
        model::append(stored, model::slice(location, from * 8, (to - from) * 8), from * 8,
                      (to - from) * 8);
    }
    return stored;
}

}  // namespace

std::optional<std::int64_t> frame_offset_of(const Location& location,
                                            const dwarf::Viewpoint& viewpoint) {
    const std::optional<Term> address = model::address_of(location);
    if (!address || !viewpoint.frame_address) return std::nullopt;
    const std::uint64_t offset = address->addend - viewpoint.frame_address->addend;
    if (viewpoint.frame_address->plus(offset) != *address) return std::nullopt;
    const auto distance = static_cast<std::int64_t>(offset);
    return std::in_range<std::int32_t>(distance) ? std::optional(distance) : std::nullopt;
}

bool uses_stack_bytes(const resolve::Binary& binary, const CompiledFunction& function,
                      std::int64_t from_frame_address, std::uint64_t size_bytes) {
    const auto accesses = stack_accesses(binary, function, from_frame_address >= 0);
    return !accesses || std::ranges::any_of(*accesses, [&](const StackAccess& access) {
        return overlaps(access, from_frame_address, size_bytes);
    });
}

WordUse use_of_stack_word(const resolve::Binary& binary, const CompiledFunction& function,
                          std::int64_t from_frame_address) {
    WordUse use = WordUse::none_seen;
    for (const StackAccess& access :
         stack_accesses(binary, function).value_or(std::vector<StackAccess>())) {
        if (!overlaps(access, from_frame_address, 8)) continue;
        if (access.kind != StackAccess::Kind::read || access.end - access.begin != 8)
            return WordUse::in_place;
        use = WordUse::loaded;
    }
    return use;
}

Location checked_against_code(const resolve::Binary& binary, const CompiledFunction& function,
                              const dwarf::Viewpoint& viewpoint, Location location,
                              const model::Type& type, bool is_parameter) {
    const std::optional<std::int64_t> offset = frame_offset_of(location, viewpoint);
    if (!offset || type.size_bytes == 0) return location;
    if (*offset >= 0) {
        if (!function.traits.is_llvm) return location;
        // LLVM's callers pass anything for what the function does not use.
        const bool is_indirect = is_passed_by_address(binary.machine(), type);
        if (function.traits.is_optimised &&
            !uses_stack_bytes(binary, function, *offset, is_indirect ? 8 : type.size_bytes))
            return {};
        // clang describes the address as the object.
        return is_indirect ? model::in_memory(Term::load(*model::address_of(location))) : location;
    }
    // rustc does not say whether it optimised.
    const bool is_rust = function.traits.language == dwarf::FunctionTraits::Language::rust;
    if (!function.traits.is_optimised && !(is_rust && is_parameter)) return location;
    auto accesses = function.is_in_prologue(viewpoint.address) ? std::nullopt
                                                               : stack_accesses(binary, function);
    if (!accesses) return location;
    // A parameter is stored once, before its uses. A local may be set further on in a loop.
    std::erase_if(*accesses, [&](const StackAccess& access) {
        return is_parameter && viewpoint.address > function.entry && access.at >= viewpoint.address;
    });
    return stored_parts(location, *offset, type.size_bytes, std::move(*accesses));
}

}  // namespace upc::values
