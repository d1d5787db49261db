// An operand of a USDT note is as the compiler would write it for the assembler. With -masm=intel
// that is in Intel's syntax, and the note does not say so:
//
//     AT&T             gcc, Intel                clang, Intel
//     %edi             edi                       edi
//     $-5              -5                        -5
//     -4(%rbp)         DWORD PTR -4[rbp]         [rbp - 4]
//     4+pair(%rip)     DWORD PTR pair[rip+4]     [rip + pair+4]
//     $table           OFFSET FLAT:table         offset table
#include <fmt/core.h>

#include <algorithm>

#include "backend.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::x86_64 {
namespace {

using model::Gap;
using model::Location;
using model::Term;

// The sum of numbers, at most one symbol and, in an address, at most one register.
std::optional<Term> sum_of(const SymbolLookup& lookup, std::string_view text) {
    Term sum;
    std::optional<Register> base;
    while (!text.empty()) {
        std::string_view item = text.substr(0, text.find_first_of("+-", 1));
        text.remove_prefix(item.size());
        if (item.starts_with('+')) item.remove_prefix(1);
        if (item.starts_with("%r")) item.remove_prefix(1);
        if (item.empty()) continue;
        const auto part = item.starts_with('r') ? backend().register_named(item) : std::nullopt;
        if (const auto number = parse_signed(item)) {
            sum.addend += *number;
        } else if (const auto large = parse_unsigned(item)) {
            sum.addend += *large;
        } else if (part && part->size_bytes == 8) {
            if (base) return std::nullopt;
            base = part->reg;
        } else if (const auto symbol = sum.is_constant() ? lookup(item) : std::nullopt) {
            sum = Term::of(*symbol).plus(sum.addend);
        } else {
            return std::nullopt;
        }
    }
    // Beside %rip, a symbol stands for its own address.
    if (base == ip) return sum.is_constant() ? std::nullopt : std::optional(sum);
    return base ? Term::apply(model::Operation::add, {Term::of(*base), sum}) : sum;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

// In both syntaxes, what stands in brackets is added to what stands before them.
std::string as_sum(std::string_view operand) {
    std::string sum;
    for (const char c : operand) {
        if (c != ' ' && c != ')' && c != ']') sum += c == '(' || c == '[' ? '+' : c;
    }
    return sum;
}

}  // namespace

Location Backend::usdt_operand(std::string_view operand, std::string_view all_arguments,
                               const SymbolLookup& lookup) const {
    // All that AT&T's syntax writes without these signs is a load from a fixed address. A symbol
    // is read as that in either case; a bare number is far more likely to be Intel's constant.
    const bool is_intel = all_arguments.find_first_of("%$") == std::string_view::npos ||
                          all_arguments.find('[') != std::string_view::npos;
    Location unknown =
        model::missing(Gap::other, fmt::format("at {}, which the kernel cannot fetch", operand));
    const std::size_t size_end = std::min(operand.find(" PTR "), operand.find(" ptr "));
    const bool has_size = size_end != std::string_view::npos;
    if (has_size) operand.remove_prefix(size_end + 5);
    const bool is_marked = take_prefix(operand, "%");
    if (operand.starts_with("fs:")) return model::missing(Gap::thread_local_storage);
    const bool is_bare = is_intel && !has_size && operand.find('[') == std::string_view::npos;
    if (is_marked || is_bare) {
        if (const auto part = register_named(operand))
            return model::slice(model::as_value(Term::of(part->reg)), part->offset_bits, 64);
        if (operand.starts_with("xmm"))
            return model::missing(Gap::vector_register, std::string(operand));
        if (is_marked) return unknown;
    }
    const bool is_immediate = take_prefix(operand, "$") || take_prefix(operand, "OFFSET FLAT:") ||
                              take_prefix(operand, "offset ");
    const std::optional<Term> sum = sum_of(lookup, as_sum(operand));
    if (!sum || operand.empty()) return unknown;
    const bool is_value = is_immediate || (is_bare && sum->is_constant());
    return is_value ? model::as_value(*sum) : model::in_memory(*sum);
}

}  // namespace upc::x86_64
