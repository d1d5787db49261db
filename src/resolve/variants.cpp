#include "variants.hpp"

#include <algorithm>

#include "code_references.hpp"

namespace upc::resolve {
namespace {

using Piece = dwarf::FunctionName::Piece;

// Kinds of one constructor or destructor differ in a digit: D0 deletes, D1 is for a complete
// object, D2 for a base and D4 for code that those two share. The lower may call the higher.
bool may_call(std::string_view outer, std::string_view inner) {
    if (outer.starts_with("_ZT")) return outer != inner;  // a thunk
    const auto [left, right] = std::ranges::mismatch(outer, inner);
    return left != outer.begin() && left != outer.end() && right != inner.end() &&
           (left[-1] == 'C' || left[-1] == 'D') && *left < *right;
}

}  // namespace

bool passes_call_on(const Binary& binary, const Function& function, std::string_view symbol,
                    std::span<const AddressRange> code) {
    if (!symbol.starts_with("_Z")) return false;
    std::vector<LinkAddress> inner;
    for (const NamedSymbol* body : function.bodies) {
        const Piece piece = body->name.piece;
        if (piece == Piece::cold || piece == Piece::part) continue;
        // Variants often share an address, and the body has just one of their names.
        for (const NamedSymbol* alias : binary.functions().starting_at(body->symbol->address)) {
            if (may_call(symbol, alias->symbol->name)) inner.push_back(alias->symbol->address);
        }
    }
    // A call back to its own start is recursion.
    std::erase_if(inner, [&](LinkAddress one) { return !code.empty() && one == code[0].begin; });
    return !inner.empty() && std::ranges::any_of(code, [&](AddressRange range) {
        const std::vector<LinkAddress> targets = branch_targets(binary, range);
        return std::ranges::find_first_of(targets, inner) != targets.end();
    });
}

}  // namespace upc::resolve
