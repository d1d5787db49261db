// Each argument is SIZE@OPERAND: a size in bytes, negative if it is signed and with an `f` if it is
// floating, then an operand as the compiler would write it for the assembler.
#include "usdt_arguments.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::values {
namespace {

// The length of "-4@" or "8f@" at the start of the text, or 0. The oldest notes have no sizes.
std::size_t size_prefix_length(std::string_view text) {
    const std::size_t end = text.find_first_not_of("-0123456789f");
    return end != 0 && end != std::string_view::npos && text[end] == '@' && text[0] != 'f' ? end + 1
                                                                                           : 0;
}

// Spaces separate the arguments, but an operand may hold some too.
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
    const std::span<const elf::Symbol> symbols = program.binary().symbols();
    const auto lookup = [&](std::string_view name) -> std::optional<model::LinkAddress> {
        if (std::ranges::count(symbols, name, &elf::Symbol::name) != 1) return std::nullopt;
        return std::ranges::find(symbols, name, &elf::Symbol::name)->address;
    };
    for (const std::string_view argument : split_arguments(text)) {
        const std::size_t prefix = size_prefix_length(argument);
        arguments.push_back(
            {.name = fmt::format("arg{}", arguments.size() + 1),
             .type = &type_of(argument.substr(0, prefix == 0 ? 0 : prefix - 1), program.types()),
             .location = program.machine().usdt_operand(argument.substr(prefix), text, lookup)});
    }
    return arguments;
}

}  // namespace upc::values
