#include "uprobe-count/resolve/callees.hpp"

#include "functions.hpp"
#include "line_targets.hpp"

namespace upc::resolve {
namespace {

Callee own_callee(Binary& binary, LinkAddress address) {
    if (binary.code().start_at(address) != code::Code::Start::none) {
        return {row_name_at(binary, address), address};
    }
    // Hand-written code may be called in its middle.
    const elf::Symbol* holder = binary.symbol_holding(address);
    return {holder != nullptr ? row_name_at(binary, holder->address)
                              : fmt::format("{:#x}", address.value)};
}

// In a static program, a stub for an IFUNC has a slot that names only the resolver.
Callee callee_behind_stub(Binary& binary, LinkAddress stub) {
    const auto slot = binary.machine().slot_of_stub(binary.file().bytes_from(stub), stub);
    const elf::Relocation* relocation = slot ? binary.file().relocation_at(*slot) : nullptr;
    const LinkAddress named = relocation != nullptr ? relocation->target.value_or(stub) : stub;
    for (const NamedSymbol* one : binary.functions().starting_at(named)) {
        if (one->symbol->is_ifunc()) return {one->name.qualified};
    }
    return {binary.function_name(named)};
}

}  // namespace

std::optional<Callee> callee_of(Binary& binary, const machine::Instruction& transfer) {
    const code::Destination to = binary.code().destination_of(transfer);
    if (to.address) return own_callee(binary, *to.address);
    if (!to.name.empty()) {
        return Callee{.name = dwarf::name_from_symbol(to.name, false).qualified,
                      .symbol = std::string(to.name)};
    }
    if (transfer.target) return callee_behind_stub(binary, *transfer.target);
    return std::nullopt;
}

Callee callee_at(Binary& binary, LinkAddress address) {
    return callee_of(binary, {.target = address}).value_or(Callee());
}

std::string outermost_location(const Binary& binary, LinkAddress address) {
    if (binary.debug() == nullptr) return {};
    const SourceFrame frame = binary.describe(address).back();
    return location_text(frame.file, frame.line);
}

}  // namespace upc::resolve
