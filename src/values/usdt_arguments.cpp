// Each argument is SIZE@OPERAND: a size in bytes, negative if it is signed and with an `f` if it is
// floating, then an operand in the assembler's syntax.
#include "usdt_arguments.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/model/register_names.hpp"

namespace upc::values {
namespace {

using model::Gap;
using model::Location;
using model::Term;

// A sum of numbers and at most one symbol: "8+table", "-16".
std::optional<Term> displacement_of(const resolve::Binary& binary, std::string_view text) {
    Term sum;
    while (!text.empty()) {
        std::string_view item = text.substr(0, text.find_first_of("+-", 1));
        text.remove_prefix(item.size());
        if (item.starts_with('+')) item.remove_prefix(1);
        const auto symbols = binary.symbols();
        if (const auto number = parse_signed(item)) {
            sum.addend += *number;
        } else if (const auto large = parse_unsigned(item)) {
            sum.addend += *large;
        } else if (sum.is_constant() &&
                   std::ranges::count(symbols, item, &elf::Symbol::name) == 1) {
            sum = Term::of(std::ranges::find(symbols, item, &elf::Symbol::name)->address)
                      .plus(sum.addend);
        } else {
            return std::nullopt;
        }
    }
    return sum;
}

Location location_of(const resolve::Binary& binary, std::string_view operand) {
    Location unknown =
        model::missing(Gap::other, fmt::format("at {}, which the kernel cannot fetch", operand));
    if (operand.starts_with("%fs:")) return model::missing(Gap::thread_local_storage);
    if (operand.starts_with("%xmm"))
        return model::missing(Gap::vector_register, std::string(operand.substr(1)));
    if (operand.starts_with('%')) {
        const auto part = model::register_part_named(operand.substr(1));
        return part ? model::slice(model::as_value(Term::of(part->reg)), part->offset_bits, 64)
                    : unknown;
    }
    const bool is_immediate = operand.starts_with('$');
    if (is_immediate) operand.remove_prefix(1);
    const std::size_t open = std::min(operand.find('('), operand.size());
    const std::optional<Term> displacement = displacement_of(binary, operand.substr(0, open));
    if (!displacement) return unknown;
    if (is_immediate) return model::as_value(*displacement);
    const std::string_view base = operand.substr(open);
    if (base.empty() || (base == "(%rip)" && !displacement->is_constant()))
        return model::in_memory(*displacement);
    const auto reg =
        base.size() > 3 ? model::register_named(base.substr(2, base.size() - 3)) : std::nullopt;
    if (!reg || reg == model::Register::ip) return unknown;
    return model::in_memory(Term::apply(model::Operation::add, {Term::of(*reg), *displacement}));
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
    for (const std::string_view argument : split(text, ' ')) {
        const std::size_t at = argument.find('@');
        const bool has_size = at != std::string_view::npos;
        arguments.push_back(
            {.name = fmt::format("arg{}", arguments.size() + 1),
             .type = &type_of(has_size ? argument.substr(0, at) : "", program.types()),
             .location = location_of(program.binary(), argument.substr(has_size ? at + 1 : 0))});
    }
    return arguments;
}

}  // namespace upc::values
