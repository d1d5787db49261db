// An IFUNC's symbol is the address of its resolver, which the loader runs once to choose among
// implementations. Running it ourselves would mean running code from the file, and symbol names
// such as __strlen_avx2 are a convention that stripping removes. But whatever a resolver returns,
// it must take that function's address, so we collect the addresses that its code takes.
#include "code_references.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "function_table.hpp"
#include "uprobe-count/machine/instruction.hpp"

namespace upc::resolve {
namespace {

using machine::Instruction;
using model::AddressRange;
using model::LinkAddress;

// Unoptimised resolvers call a selector, which may call another.
constexpr int call_depth_limit = 2;
// More than any table of implementations has, and it bounds a walk into unrelated data.
constexpr int table_limit = 32;

// What a pointer in the file's data will point to.
std::optional<LinkAddress> pointer_at(const elf::File& file, LinkAddress slot) {
    const elf::Relocation* relocation = file.relocation_at(slot);
    const bool is_known = relocation != nullptr ? relocation->kind != elf::Relocation::Kind::ifunc
                                                : file.has_fixed_addresses();
    return is_known ? file.pointer_at(slot) : std::nullopt;
}

// Where a call or a jump that leaves `around` leads.
std::optional<LinkAddress> callee_of(const Binary& binary, const Instruction& instruction,
                                     AddressRange around) {
    if (instruction.flow != Instruction::Flow::call && !instruction.is_jump()) return std::nullopt;
    if (instruction.target && around.contains(*instruction.target)) return std::nullopt;
    if (instruction.target) {
        const LinkAddress target = binary.code().past_veneers(*instruction.target);
        if (!binary.code().is_in_plt(target)) return target;
    }
    return binary.code().destination_of(instruction).address;
}

bool leads_to(const Binary& binary, const Instruction& instruction, AddressRange around,
              std::span<const LinkAddress> callees) {
    const std::optional<LinkAddress> callee = callee_of(binary, instruction, around);
    return callee && std::ranges::count(callees, *callee) > 0;
}

std::optional<AddressRange> function_starting_at(const Binary& binary, LinkAddress address) {
    if (!binary.file().is_code(address)) return std::nullopt;
    const std::vector<const NamedSymbol*> names = binary.functions().starting_at(address);
    if (!names.empty()) return binary.code().extent_of(*names[0]->symbol);
    const std::optional<AddressRange> described = binary.frames().extent_at(address);
    return described && described->begin == address ? described : std::nullopt;
}

class ResolverReader {
public:
    explicit ResolverReader(const Binary& binary) : binary_(binary), file_(binary.file()) {}

    std::vector<LinkAddress> read(LinkAddress resolver) && {
        follow(resolver, 0);
        taken_.erase(resolver);
        return {taken_.begin(), taken_.end()};
    }

private:
    void follow(LinkAddress start, int depth) {
        const std::optional<AddressRange> extent = function_starting_at(binary_, start);
        if (!extent || depth > call_depth_limit || !followed_.insert(start).second) return;
        for (const Instruction& instruction : binary_.code().instructions_in(*extent)) {
            if (const auto callee = callee_of(binary_, instruction, *extent))
                follow(*callee, depth + 1);
            if (instruction.flow == Instruction::Flow::next) inspect(instruction);
        }
    }

    void inspect(const Instruction& instruction) {
        if (const std::optional<LinkAddress> address = instruction.named_address()) {
            const auto memory = instruction.memory.value_or(machine::MemoryOperand());
            if (memory.read && !memory.indexed) {
                if (memory.size_bytes == 8) take(pointer_at(file_, *address));
            } else if (!memory.written && !take(address)) {
                take_table(*address);
            }
        } else if (const auto constant = instruction.constant();
                   constant && file_.has_fixed_addresses()) {
            if (!take(constant)) take_table(*constant);
        }
    }

    bool take(std::optional<LinkAddress> address) {
        if (!address || !file_.is_code(*address)) return false;
        // Stripped and without call frame information, nothing marks where a function starts.
        const bool is_unmarked =
            binary_.symbol_holding(*address) == nullptr && !binary_.frames().extent_at(*address);
        if (!is_unmarked && !function_starting_at(binary_, *address)) return false;
        taken_.insert(*address);
        return true;
    }

    void take_table(LinkAddress slot) {
        for (int i = 0; i < table_limit && take(pointer_at(file_, slot)); ++i) slot = slot + 8;
    }

    const Binary& binary_;
    const elf::File& file_;
    std::set<LinkAddress> followed_;
    std::set<LinkAddress> taken_;
};

}  // namespace

bool branches_to(const Binary& binary, AddressRange code, std::span<const LinkAddress> callees) {
    return std::ranges::any_of(binary.code().instructions_in(code), [&](const Instruction& one) {
        return leads_to(binary, one, code, callees);
    });
}

bool can_avoid(const Binary& binary, AddressRange function, std::span<const LinkAddress> callees) {
    using Flow = Instruction::Flow;
    const Result<std::shared_ptr<const code::Body>> decoded = binary.code().body_at(function.begin);
    if (!decoded) return true;
    const code::Body& body = **decoded;
    const auto is_passing_on = [&](code::NodeIndex index) {
        return leads_to(binary, body.at(index), function, callees);
    };
    std::vector<code::NodeIndex> barriers;
    for (code::NodeIndex index = 0; index < body.nodes.size(); ++index) {
        // A failed check, such as a sanitizer's, goes to a .cold piece.
        if (!function.contains(body.at(index).address) ||
            (is_passing_on(index) && body.at(index).flow != Flow::conditional_jump)) {
            barriers.push_back(index);
        }
    }
    const std::vector<bool> runs = body.reachable(std::array{body.entry}, barriers);
    for (code::NodeIndex index = 0; index < body.nodes.size(); ++index) {
        const Instruction& one = body.at(index);
        const bool stays = one.target && (function.contains(*one.target) ||
                                          binary.code().is_in_cold_piece(*one.target));
        if (runs[index] &&
            (one.flow == Flow::ret || (one.is_jump() && !stays && !is_passing_on(index))))
            return true;
    }
    return false;
}

std::optional<LinkAddress> first_jump_target(const Binary& binary, LinkAddress start) {
    std::optional<Instruction> first = binary.code().instruction_at(start);
    if (first && first->role == Instruction::Role::filler)
        first = binary.code().instruction_at(first->end());
    return first && first->flow == Instruction::Flow::jump ? first->target : std::nullopt;
}

std::vector<LinkAddress> addresses_named_by(const Binary& binary, AddressRange code) {
    const elf::File& file = binary.file();
    std::vector<LinkAddress> named;
    for (const Instruction& one : binary.code().instructions_in(code)) {
        std::optional<LinkAddress> address = one.target;
        const auto memory = one.memory.value_or(machine::MemoryOperand());
        if (const auto fixed = memory.indexed ? std::nullopt : one.named_address()) {
            address = memory.read ? pointer_at(file, *fixed) : fixed;
        } else if (one.constant() && file.has_fixed_addresses()) {
            address = one.constant();
        }
        if (address && !code.contains(*address)) named.push_back(*address);
    }
    return named;
}

const std::vector<LinkAddress>& ifunc_implementations(const Binary& binary, LinkAddress resolver) {
    FunctionTable& functions = binary.functions();
    if (const auto* known = functions.known_implementations(resolver)) return *known;
    return functions.keep_implementations(resolver, ResolverReader(binary).read(resolver));
}

}  // namespace upc::resolve
