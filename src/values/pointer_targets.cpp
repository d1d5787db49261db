#include "pointer_targets.hpp"

#include <algorithm>

#include "go_values.hpp"
#include "string_layout.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::values {
namespace {

// Of the symbols of one kind, in bytes of their names. Few pointers lead to functions, so those of
// a large program are worth their time and room only where a type says so.
constexpr std::size_t max_name_bytes = 16U << 20U;
constexpr std::size_t max_unasked_function_name_bytes = 1U << 20U;

bool is_variable(const elf::Symbol& symbol) {
    // C++ has two of these for each class, and no pointer of the user's leads to them.
    const bool is_type_info = symbol.name.starts_with("_ZTI") || symbol.name.starts_with("_ZTS");
    return symbol.kind == elf::Symbol::Kind::object && symbol.size_bytes != 0 && !is_type_info;
}

}  // namespace

void PointerTargets::expect(const model::Type& type, bool hexadecimal) {
    int budget = 1024;
    look_into(type, hexadecimal, budget);
}

// A pointer is judged by its name, since reading what it points to can take a search of all units.
void PointerTargets::look_into(const model::Type& type, bool hexadecimal, int& budget) {
    if (--budget < 0 || type.size_bytes < 8 || string_layout_of(type)) return;
    if (type.kind == model::Type::Kind::pointer) {
        has_pointer_ = true;
        has_function_pointer_ |=
            type.name.ends_with(')') || type.name.find("(*") != std::string::npos;
    }
    has_interface_ |= is_go_interface(type);
    has_empty_interface_ |= is_empty_go_interface(type);
    has_pointer_ |= hexadecimal && type.is_integral();
    if (type.element != nullptr) look_into(*type.element, hexadecimal, budget);
    for (const model::Member& member : type.members) look_into(*member.type, hexadecimal, budget);
}

std::vector<types::NamedRange> PointerTargets::symbols(const resolve::Binary& binary) const {
    if (!has_pointer_) return {};
    std::size_t variable_bytes = 0;
    std::size_t function_bytes = 0;
    for (const elf::Symbol& symbol : binary.symbols()) {
        if (is_variable(symbol)) variable_bytes += symbol.name.size();
        if (symbol.is_code()) function_bytes += symbol.name.size();
    }
    const bool takes_variables = variable_bytes <= max_name_bytes;
    const bool takes_functions =
        function_bytes <=
        (has_function_pointer_ ? max_name_bytes : max_unasked_function_name_bytes);
    std::vector<types::NamedRange> chosen;
    for (const elf::Symbol& symbol : binary.symbols()) {
        if (!(symbol.is_code() ? takes_functions : takes_variables && is_variable(symbol)))
            continue;
        const bool is_alias = !chosen.empty() && chosen.back().begin == symbol.address;
        if (is_alias && (symbol.is_code() || symbol.name.starts_with('_'))) continue;
        if (is_alias) chosen.pop_back();
        chosen.push_back(
            {symbol.is_code() ? binary.function_name(symbol.address) : dwarf::demangle(symbol.name),
             symbol.address, std::max<std::uint64_t>(symbol.size_bytes, 1)});
    }
    if (has_interface_) add_go_types(binary, chosen);
    return chosen;
}

void PointerTargets::add_go_types(const resolve::Binary& binary,
                                  std::vector<types::NamedRange>& chosen) const {
    for (const elf::GoType& type : binary.go_tables().types()) {
        if (has_empty_interface_ || type.may_have_methods)
            chosen.push_back(
                {fmt::format("{}{}", types::go_type_prefix, type.name), type.descriptor, 1});
    }
    // Of those at one address, a reader finds the last.
    std::ranges::stable_sort(chosen, {}, &types::NamedRange::begin);
}

}  // namespace upc::values
