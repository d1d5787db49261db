// An operand of a USDT note is as the compiler would write it for the assembler: `x0`, `-5`,
// `[sp, 92]`, `[x29, #-4]` or `[x0, #:lo12:table+8]`.
#include <fmt/core.h>

#include "backend.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::arm64 {
namespace {

using model::Term;

std::string_view without_hash(std::string_view text) {
    text = trim(text);
    return text.substr(text.starts_with('#') ? 1 : 0);
}

std::optional<std::uint64_t> number_in(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    if (const auto number = parse_signed(text)) return static_cast<std::uint64_t>(*number);
    return parse_unsigned(text);
}

// "table" or "table+8".
std::optional<Term> address_of_symbol(std::string_view text, const SymbolLookup& lookup) {
    const std::size_t sign = std::min(text.find_first_of("+-"), text.size());
    const std::optional<LinkAddress> symbol = lookup(text.substr(0, sign));
    const std::optional<std::uint64_t> offset =
        sign == text.size() ? 0 : number_in(text.substr(sign));
    return symbol && offset ? std::optional(Term::of(*symbol).plus(*offset)) : std::nullopt;
}

// Of what stands in the brackets.
std::optional<Term> address_in(std::string_view text, const SymbolLookup& lookup) {
    constexpr std::string_view low_bits = ":lo12:";
    const std::size_t comma = text.find(',');
    const std::string_view rest = comma == text.npos ? "0" : without_hash(text.substr(comma + 1));
    // The register then holds the symbol's page.
    if (rest.starts_with(low_bits)) return address_of_symbol(rest.substr(low_bits.size()), lookup);
    const std::optional<RegisterPart> base = backend().register_named(trim(text.substr(0, comma)));
    const std::optional<std::uint64_t> offset = number_in(rest);
    return base && offset ? std::optional(Term::of(base->reg).plus(*offset)) : std::nullopt;
}

}  // namespace

model::Location Arm64Backend::usdt_operand(std::string_view operand,
                                           std::string_view /*all_arguments*/,
                                           const SymbolLookup& lookup) const {
    using model::Gap;
    if (const auto part = register_named(operand)) return model::as_value(Term::of(part->reg));
    if (operand == "xzr" || operand == "wzr") return model::as_value(Term::constant(0));
    if (const auto number = number_in(without_hash(operand)))
        return model::as_value(Term::constant(*number));
    if (operand.find_first_of("vqdshb") == 0 && parse_unsigned(operand.substr(1)))
        return model::missing(Gap::vector_register, std::string(operand));
    if (operand.starts_with('[') && operand.ends_with(']')) {
        if (const auto address = address_in(operand.substr(1, operand.size() - 2), lookup))
            return model::in_memory(*address);
    }
    const bool lacks_symbol = operand.find(":lo12:") != operand.npos;
    return model::missing(Gap::other,
                          fmt::format("at {}, {}", operand,
                                      lacks_symbol ? "whose symbol the file does not have"
                                                   : "which the kernel cannot fetch"));
}

}  // namespace upc::arm64
