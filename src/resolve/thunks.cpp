#include "uprobe-count/resolve/thunks.hpp"

#include <charconv>

#include "function_table.hpp"

namespace upc::resolve {
namespace {

// "16_", or "n16_" for -16.
std::optional<std::int64_t> take_offset(std::string_view& text) {
    const bool is_negative = text.starts_with('n');
    const char* const end = text.data() + text.size();
    std::uint32_t size = 0;
    const auto [after, status] = std::from_chars(text.data() + (is_negative ? 1 : 0), end, size);
    if (status != std::errc() || after == end || *after != '_') return std::nullopt;
    text = {after + 1, end};
    return is_negative ? -std::int64_t{size} : std::int64_t{size};
}

// The Itanium C++ ABI's <call-offset>: "hn16_", or "v0_n24_" by way of the virtual table.
std::optional<Adjustment> take_adjustment(std::string_view& text) {
    const bool is_virtual = text.starts_with('v');
    if (!is_virtual && !text.starts_with('h')) return std::nullopt;
    text.remove_prefix(1);
    const std::optional<std::int64_t> offset = take_offset(text);
    const std::optional<std::int64_t> in_table = is_virtual ? take_offset(text) : std::nullopt;
    if (!offset || (is_virtual && !in_table)) return std::nullopt;
    return Adjustment{*offset, in_table};
}

}  // namespace

std::optional<Thunk> read_thunk(std::string_view symbol) {
    if (!symbol.starts_with("_ZT")) return std::nullopt;
    const bool is_covariant = symbol.starts_with("_ZTc");
    symbol.remove_prefix(is_covariant ? 4 : 3);
    const std::optional<Adjustment> of_this = take_adjustment(symbol);
    const std::optional<Adjustment> of_result =
        is_covariant ? take_adjustment(symbol) : Adjustment{};
    if (!of_this || !of_result) return std::nullopt;
    return Thunk{*of_this, *of_result, symbol.substr(0, symbol.find('.'))};
}

const elf::Symbol* method_behind(const Binary& binary, const elf::Symbol& thunk) {
    return binary.functions().method_behind(thunk);
}

}  // namespace upc::resolve
