// Rust passes a large value by the address of a copy, and optimised DWARF goes wrong in two ways:
//
// - If the function never uses the value, its callers pass the address and leave the copy unmade.
// - An address that is passed on the stack is described as if it were the value. That is right in
//   an `extern "C"` function, which DWARF does not tell from any other.
#include "rust_parameters.hpp"

#include <algorithm>

#include "conventions.hpp"
#include "globals.hpp"
#include "stack_slots.hpp"
#include "uprobe-count/code/register_use.hpp"

namespace upc::values {
namespace {

using model::Fragment;
using model::Location;
using model::Term;

class RustArguments {
public:
    RustArguments(const resolve::Binary& binary, const CompiledFunction& function)
        : binary_(binary), function_(function), entry_(function.viewpoint(binary, function.entry)) {
        entry_.wants_earliest = true;
    }

    [[nodiscard]] bool may_be_unmade(dwarf::DieRef parameter) const {
        const std::optional<Term> address =
            model::address_of(dwarf::locate(parameter, entry_).location);
        if (!address || *address != Term::of(address->reg) ||
            address->reg == binary_.machine().registers().stack_pointer)
            return false;
        // rustc does not say whether it optimised. If not, it keeps all its scalars in the frame.
        return code::is_never_used(binary_.code(), function_.entry, address->reg) &&
               any_part([](const Fragment& part) { return part.kind == Fragment::Kind::value; });
    }

    [[nodiscard]] Location on_stack(const Location& described, std::int64_t offset,
                                    std::uint64_t size_bytes) const {
        const WordUse first = use_of_stack_word(binary_, function_, offset);
        if (first == WordUse::in_place || !has_mangled_name()) return described;
        const bool overlaps_another = any_part([&](const Fragment& part) {
            const auto other = frame_offset_of(model::in_memory(part.term), entry_);
            return part.kind == Fragment::Kind::memory && other > offset &&
                   static_cast<std::uint64_t>(*other - offset) < size_bytes;
        });
        const bool is_address =
            first == WordUse::loaded &&
            (overlaps_another ||
             (!uses_stack_bytes(binary_, function_, offset + 8, size_bytes - 8) &&
              has_run_out_of_registers()));
        if (is_address) return model::in_memory(Term::load(*model::address_of(described)));
        return model::missing(model::Gap::other,
                              "passed on the stack, and the code does not show whether by address");
    }

private:
    [[nodiscard]] bool any_part(const auto& test) const {
        return std::ranges::any_of(
            dwarf::variables_of(function_.die, function_.entry), [&](const dwarf::Variable& one) {
                return one.kind == dwarf::Variable::Kind::parameter &&
                       std::ranges::any_of(dwarf::locate(one.die, entry_).location, test);
            });
    }

    // One without is meant for C.
    [[nodiscard]] bool has_mangled_name() const {
        return std::ranges::any_of(
            std::ranges::equal_range(binary_.symbols(), function_.entry, {}, &elf::Symbol::address),
            [](const elf::Symbol& symbol) { return is_mangled(symbol.name); });
    }

    [[nodiscard]] bool has_run_out_of_registers() const {
        const model::Register last =
            argument_registers(binary_.machine(), machine::Convention::standard).back();
        return function_.reads_incoming(binary_, last) ||
               any_part([&](const Fragment& part) { return part.term == Term::of(last); });
    }

    const resolve::Binary& binary_;
    const CompiledFunction& function_;
    dwarf::Viewpoint entry_;
};

}  // namespace

Location checked_rust_parameter(const resolve::Binary& binary, const CompiledFunction& function,
                                const dwarf::Viewpoint& viewpoint, dwarf::DieRef parameter,
                                const model::Type& type, Location described) {
    // Optimised code fills a slot of its own only when it needs the address.
    if (frame_offset_of(described, viewpoint).value_or(0) < 0)
        return checked_against_code(binary, function, viewpoint, described, type, true);
    const bool is_aggregate = type.has_members() || type.kind == model::Type::Kind::array;
    if (!is_aggregate || type.size_bytes <= 8 || !model::address_of(described)) return described;
    const RustArguments arguments(binary, function);
    const std::int64_t offset = frame_offset_of(described, viewpoint).value_or(-1);
    if (offset >= 0) return arguments.on_stack(described, offset, type.size_bytes);
    return arguments.may_be_unmade(parameter) ? Location{} : described;
}

}  // namespace upc::values
