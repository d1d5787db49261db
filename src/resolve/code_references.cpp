// An IFUNC's symbol is the address of its resolver, which the loader runs once to choose among
// implementations. Running it ourselves would mean running code from the file, and symbol names
// such as __strlen_avx2 are a convention that stripping removes. But whatever a resolver returns,
// it must take that function's address, so we collect the addresses that its code takes.
#include "code_references.hpp"

#include <algorithm>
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

std::vector<Instruction> decode_all(const elf::File& file, AddressRange range) {
    std::vector<Instruction> code;
    for (LinkAddress at = range.begin; at < range.end; at = code.back().end()) {
        const std::optional<Instruction> instruction = machine::decode(file.bytes_from(at), at);
        if (!instruction) break;
        code.push_back(*instruction);
    }
    return code;
}

// What a pointer in the file's data will point to.
std::optional<LinkAddress> pointer_at(const elf::File& file, LinkAddress slot) {
    const auto relocations = file.relocations();
    const auto found = std::ranges::lower_bound(relocations, slot, {}, &elf::Relocation::slot);
    if (found != relocations.end() && found->slot == slot) {
        return found->kind != elf::Relocation::Kind::ifunc ? found->target : std::nullopt;
    }
    const Bytes bytes = file.bytes_from(slot);
    if (bytes.size() < 8 || !file.has_fixed_addresses()) return std::nullopt;
    return LinkAddress{load<std::uint64_t>(bytes.data())};
}

std::optional<LinkAddress> indirect_target(const elf::File& file, const Instruction& branch) {
    const auto slot = branch.memory ? branch.memory->fixed_address() : std::nullopt;
    return slot && branch.flow != Instruction::Flow::next ? pointer_at(file, *slot) : std::nullopt;
}

std::optional<Instruction> leading_jump(const elf::File& file, LinkAddress start) {
    std::optional<Instruction> first = machine::decode(file.bytes_from(start), start);
    if (first && first->role == Instruction::Role::filler) {
        first = machine::decode(file.bytes_from(first->end()), first->end());
    }
    return first && first->flow == Instruction::Flow::jump ? first : std::nullopt;
}

LinkAddress past_plt(const elf::File& file, LinkAddress target) {
    const std::optional<Instruction> jump = leading_jump(file, target);
    return jump ? indirect_target(file, *jump).value_or(target) : target;
}

bool leads_to(const elf::File& file, const Instruction& instruction, AddressRange around,
              std::span<const LinkAddress> callees) {
    const auto is_callee = [&](std::optional<LinkAddress> target) {
        return target && std::ranges::count(callees, *target) > 0;
    };
    if (!instruction.target) return is_callee(indirect_target(file, instruction));
    return !around.contains(*instruction.target) &&
           (is_callee(instruction.target) || is_callee(past_plt(file, *instruction.target)));
}

// Where a failed check goes, such as a sanitizer's.
bool enters_cold_piece(const Binary& binary, const Instruction& jump) {
    const elf::Symbol* symbol = jump.target ? binary.symbol_holding(*jump.target) : nullptr;
    return symbol != nullptr && binary.is_cold_piece(*symbol);
}

std::optional<AddressRange> function_starting_at(const Binary& binary, LinkAddress address) {
    if (!binary.file().is_code(address)) return std::nullopt;
    const std::vector<const NamedSymbol*> names = binary.functions().starting_at(address);
    if (!names.empty()) return binary.extent_of(*names[0]->symbol);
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
        for (const Instruction& instruction : decode_all(file_, *extent)) {
            if (instruction.target && !extent->contains(*instruction.target)) {
                follow(past_plt(file_, *instruction.target), depth + 1);
            }
            if (instruction.flow == Instruction::Flow::next) inspect(instruction);
        }
    }

    void inspect(const Instruction& instruction) {
        const auto& memory = instruction.memory;
        if (memory && !memory->base) {
            const LinkAddress address{static_cast<std::uint64_t>(memory->displacement)};
            if (memory->read && !memory->indexed) {
                if (memory->size_bytes == 8) take(pointer_at(file_, address));
            } else if (!memory->written && !take(address)) {
                take_table(address);
            }
        } else if (const auto& constant = instruction.assignment;
                   constant && !constant->source && file_.has_fixed_addresses()) {
            const LinkAddress address{static_cast<std::uint64_t>(constant->addend)};
            if (!take(address)) take_table(address);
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
    return std::ranges::any_of(decode_all(binary.file(), code), [&](const Instruction& one) {
        return leads_to(binary.file(), one, code, callees);
    });
}

bool can_avoid(const Binary& binary, AddressRange function, std::span<const LinkAddress> callees) {
    using Flow = Instruction::Flow;
    const elf::File& file = binary.file();
    std::set<LinkAddress> visited;
    std::vector<LinkAddress> pending{function.begin};
    while (!pending.empty()) {
        const LinkAddress at = pending.back();
        pending.pop_back();
        if (!function.contains(at) || !visited.insert(at).second) continue;
        const std::optional<Instruction> one = machine::decode(file.bytes_from(at), at);
        if (!one || one->flow == Flow::stop) continue;
        const bool is_jump = one->flow == Flow::jump || one->flow == Flow::conditional_jump;
        if (leads_to(file, *one, function, callees)) {
            if (one->flow != Flow::conditional_jump) continue;
        } else if (is_jump && one->target && function.contains(*one->target)) {
            pending.push_back(*one->target);
        } else if (one->flow == Flow::ret || (is_jump && !enters_cold_piece(binary, *one))) {
            return true;
        }
        if (one->flow != Flow::jump) pending.push_back(one->end());
    }
    return false;
}

std::optional<LinkAddress> first_jump_target(const Binary& binary, LinkAddress start) {
    const std::optional<Instruction> jump = leading_jump(binary.file(), start);
    return jump ? jump->target : std::nullopt;
}

std::vector<LinkAddress> addresses_named_by(const Binary& binary, AddressRange code) {
    const elf::File& file = binary.file();
    std::vector<LinkAddress> named;
    for (const Instruction& one : decode_all(file, code)) {
        std::optional<LinkAddress> address = one.target;
        if (const auto fixed = one.memory ? one.memory->fixed_address() : std::nullopt) {
            address = one.memory->read ? pointer_at(file, *fixed) : fixed;
        } else if (one.assignment && !one.assignment->source && file.has_fixed_addresses()) {
            address = LinkAddress{static_cast<std::uint64_t>(one.assignment->addend)};
        }
        if (address && !code.contains(*address)) named.push_back(*address);
    }
    return named;
}

const std::vector<LinkAddress>& ifunc_implementations(const Binary& binary, LinkAddress resolver) {
    const auto [slot, is_new] = binary.functions().implementations.try_emplace(resolver);
    if (is_new) slot->second = ResolverReader(binary).read(resolver);
    return slot->second;
}

}  // namespace upc::resolve
