// Each argument is SIZE@OPERAND: a size in bytes, negative if it is signed and with an `f` if it is
// floating, then an operand as the compiler would write it for the assembler. With -masm=intel that
// is in Intel's syntax, and the note does not say so:
//
//     AT&T             gcc, Intel                clang, Intel
//     %edi             edi                       edi
//     $-5              -5                        -5
//     -4(%rbp)         DWORD PTR -4[rbp]         [rbp - 4]
//     4+pair(%rip)     DWORD PTR pair[rip+4]     [rip + pair+4]
//     $table           OFFSET FLAT:table         offset table
#include "usdt_arguments.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/model/register_names.hpp"

namespace upc::values {
namespace {

using model::Gap;
using model::Location;
using model::Term;

// The sum of numbers, at most one symbol and, in an address, at most one register.
std::optional<Term> sum_of(const resolve::Binary& binary, std::string_view text) {
    Term sum;
    std::optional<model::Register> base;
    while (!text.empty()) {
        std::string_view item = text.substr(0, text.find_first_of("+-", 1));
        text.remove_prefix(item.size());
        if (item.starts_with('+')) item.remove_prefix(1);
        if (item.starts_with("%r")) item.remove_prefix(1);
        if (item.empty()) continue;
        const auto symbols = binary.symbols();
        if (const auto number = parse_signed(item)) {
            sum.addend += *number;
        } else if (const auto large = parse_unsigned(item)) {
            sum.addend += *large;
        } else if (item.starts_with('r') && model::register_named(item)) {
            if (base) return std::nullopt;
            base = model::register_named(item);
        } else if (sum.is_constant() &&
                   std::ranges::count(symbols, item, &elf::Symbol::name) == 1) {
            sum = Term::of(std::ranges::find(symbols, item, &elf::Symbol::name)->address)
                      .plus(sum.addend);
        } else {
            return std::nullopt;
        }
    }
    // Beside %rip, a symbol stands for its own address.
    if (base == model::Register::ip) return sum.is_constant() ? std::nullopt : std::optional(sum);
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

Location location_of(const resolve::Binary& binary, std::string_view operand, bool is_intel) {
    Location unknown =
        model::missing(Gap::other, fmt::format("at {}, which the kernel cannot fetch", operand));
    const std::size_t size_end = std::min(operand.find(" PTR "), operand.find(" ptr "));
    const bool has_size = size_end != std::string_view::npos;
    if (has_size) operand.remove_prefix(size_end + 5);
    const bool is_marked = take_prefix(operand, "%");
    if (operand.starts_with("fs:")) return model::missing(Gap::thread_local_storage);
    const bool is_bare = is_intel && !has_size && operand.find('[') == std::string_view::npos;
    if (is_marked || is_bare) {
        if (const auto part = model::register_part_named(operand))
            return model::slice(model::as_value(Term::of(part->reg)), part->offset_bits, 64);
        if (operand.starts_with("xmm"))
            return model::missing(Gap::vector_register, std::string(operand));
        if (is_marked) return unknown;
    }
    const bool is_immediate = take_prefix(operand, "$") || take_prefix(operand, "OFFSET FLAT:") ||
                              take_prefix(operand, "offset ");
    const std::optional<Term> sum = sum_of(binary, as_sum(operand));
    if (!sum || operand.empty()) return unknown;
    const bool is_value = is_immediate || (is_bare && sum->is_constant());
    return is_value ? model::as_value(*sum) : model::in_memory(*sum);
}

// The length of "-4@" or "8f@" at the start of the text, or 0. The oldest notes have no sizes.
std::size_t size_prefix_length(std::string_view text) {
    const std::size_t end = text.find_first_not_of("-0123456789f");
    return end != 0 && end != std::string_view::npos && text[end] == '@' && text[0] != 'f' ? end + 1
                                                                                           : 0;
}

// Blanks separate the arguments, but an operand in Intel's syntax holds some too.
std::vector<std::string> split_arguments(std::string_view text) {
    const bool has_sizes = size_prefix_length(trim(text)) != 0;
    std::vector<std::string> arguments;
    for (const std::string_view word : split(trim(text), ' ')) {
        if (has_sizes && size_prefix_length(word) == 0) {
            arguments.back() += fmt::format(" {}", word);
        } else {
            arguments.emplace_back(word);
        }
    }
    return arguments;
}

const model::Type& type_of(std::string_view size, TypeStore& types) {
    const bool is_floating = size.ends_with('f');
    if (is_floating) size.remove_suffix(1);
    const std::int64_t bytes = std::clamp<std::int64_t>(parse_signed(size).value_or(8), -64, 64);
    model::Type type = types.integer(std::abs(bytes), bytes < 0);
    if (!is_floating || !type.is_integral()) return types.integer(std::abs(bytes), bytes < 0);
    type.kind = model::Type::Kind::floating;
    type.name = type.size_bytes == 4 ? "float" : "double";
    return types.keep(std::move(type));
}

}  // namespace

std::vector<Object> usdt_arguments(Program& program, std::string_view text) {
    std::vector<Object> arguments;
    // All that AT&T's syntax writes without these signs is a load from a fixed address. A symbol
    // is read as that in either case; a bare number is far more likely to be Intel's constant.
    const bool is_intel = text.find_first_of("%$") == std::string_view::npos ||
                          text.find('[') != std::string_view::npos;
    for (const std::string_view argument : split_arguments(text)) {
        const std::size_t prefix = size_prefix_length(argument);
        arguments.push_back(
            {.name = fmt::format("arg{}", arguments.size() + 1),
             .type = &type_of(argument.substr(0, prefix == 0 ? 0 : prefix - 1), program.types()),
             .location = location_of(program.binary(), argument.substr(prefix), is_intel)});
    }
    return arguments;
}

}  // namespace upc::values
