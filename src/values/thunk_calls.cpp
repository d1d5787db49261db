#include "thunk_calls.hpp"

#include <algorithm>

#include "uprobe-count/resolve/thunks.hpp"

namespace upc::values {
namespace {

using model::Gap;
using model::Location;
using model::Term;
using resolve::Adjustment;
using resolve::Thunk;

// Nothing if the symbols at the entry disagree. A body that ignores `this` is the same in the
// method and in all its thunks, so they may have been folded into one.
std::optional<Adjustment> adjustment_at(const resolve::Binary& binary, model::LinkAddress entry,
                                        Adjustment Thunk::*which) {
    std::optional<Adjustment> agreed;
    for (const elf::Symbol& symbol :
         std::ranges::equal_range(binary.symbols(), entry, {}, &elf::Symbol::address)) {
        if (!symbol.name.starts_with("_Z")) continue;
        const Adjustment own = resolve::read_thunk(symbol.name).value_or(Thunk{}).*which;
        if (agreed.value_or(own) != own) return std::nullopt;
        agreed = own;
    }
    return agreed.value_or(Adjustment{});
}

}  // namespace

dwarf::DieRef method_of_thunk(const resolve::Binary& binary, const resolve::Place& place) {
    if (place.kind != resolve::Place::Kind::function || binary.debug() == nullptr) return {};
    for (const elf::Symbol& symbol :
         std::ranges::equal_range(binary.symbols(), place.function, {}, &elf::Symbol::address)) {
        if (symbol.name != place.symbol) continue;
        if (const elf::Symbol* method = resolve::method_behind(binary, symbol))
            return binary.debug()->function_at(method->address);
    }
    return {};
}

Location adjusted_this(const resolve::Binary& binary, model::LinkAddress entry,
                       const Location& passed) {
    const std::optional<Adjustment> adjustment = adjustment_at(binary, entry, &Thunk::of_this);
    if (!adjustment) {
        return model::missing(
            Gap::other, "unknown in code that is shared with a thunk, which gets another `this`");
    }
    const std::optional<Term> pointer = model::read_bits(passed, 0, 64);
    if (!pointer || adjustment == Adjustment{}) return passed;
    const Term moved = pointer->plus(adjustment->offset_bytes);
    if (!adjustment->table_offset_bytes) return model::as_value(moved);
    const Term from_table = Term::load(Term::load(moved).plus(*adjustment->table_offset_bytes));
    return model::as_value(Term::apply(model::Operation::add, {moved, from_table}));
}

Location unadjusted_result(const resolve::Binary& binary, model::LinkAddress entry,
                           const Location& returned) {
    if (adjustment_at(binary, entry, &Thunk::of_result) == Adjustment{}) return returned;
    return model::missing(Gap::other, "converted to a pointer to a base class by a thunk");
}

}  // namespace upc::values
