#include "uprobe-count/machine/prologue_stack.hpp"

#include <utility>

namespace upc::machine {

using model::Fragment;
using model::Location;
using model::Term;

std::optional<std::int64_t> PrologueStack::offset_of(const Location& pointer,
                                                     std::int64_t displacement) const {
    const std::optional<Term> address = model::read_bits(pointer, 0, 64);
    if (!address || address->base != Term::Base::reg || address->reg != entry_.reg)
        return std::nullopt;
    const auto offset = static_cast<std::int64_t>(address->addend + displacement);
    return std::in_range<std::int32_t>(offset) ? std::optional(offset) : std::nullopt;
}

Location PrologueStack::pointer_to(std::int64_t offset) const {
    return model::as_value(Term::of(entry_.reg).plus(offset));
}

Location PrologueStack::load(std::int64_t offset, std::uint64_t size_bytes) const {
    const bool is_callers = offset >= entry_.offset && !last_stored_.bytes.contains(offset);
    if (!is_callers) return last_stored_.at(offset, size_bytes);
    return model::slice(model::in_memory(Term::of(entry_.reg).plus(offset)), 0, size_bytes * 8);
}

void PrologueStack::store(std::int64_t offset, std::uint64_t size_bytes, const Location& value) {
    for (std::uint64_t i = 0; i < size_bytes; ++i, ++offset) {
        Fragment byte = model::slice(value, i * 8, 8).front();
        // A constant is what a variable is set to, and no parameter.
        const bool is_passed = byte.kind == Fragment::Kind::missing
                                   ? byte.gap != model::Gap::optimised_out
                                   : !byte.term.is_constant();
        if (!is_passed) byte = unknown().front();
        first_stored_.bytes.try_emplace(offset, byte);
        last_stored_.bytes[offset] = std::move(byte);
    }
}

void PrologueStack::push(std::int64_t offset, const Location& word) {
    for (std::uint64_t i = 0; i < 8; ++i)
        last_stored_.bytes[offset++] = model::slice(word, i * 8, 8).front();
}

}  // namespace upc::machine
