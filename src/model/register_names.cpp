#include "uprobe-count/model/register_names.hpp"

#include <string>

namespace upc::model {

std::optional<RegisterPart> register_part_named(std::string_view name) {
    if (const auto whole = register_named(name)) return RegisterPart{*whole};
    if (name.size() < 2) return std::nullopt;
    const auto part = [](std::string_view whole, std::uint32_t size_bytes,
                         std::uint32_t offset_bits = 0) -> std::optional<RegisterPart> {
        const auto reg = register_named(whole);
        if (!reg) return std::nullopt;
        return RegisterPart{*reg, size_bytes, offset_bits};
    };
    const std::string_view stem = name.substr(0, name.size() - 1);
    if (name.front() == 'e') return part(name.substr(1), 4);
    if (name.size() == 2 && (name.back() == 'l' || name.back() == 'h')) {
        return part(std::string(stem) + "x", 1, name.back() == 'h' ? 8 : 0);
    }
    switch (name.back()) {
    case 'd': return part(stem, 4);
    case 'w': return part(stem, 2);
    case 'b':
    case 'l': return part(stem, 1);
    default: return std::nullopt;
    }
}

}  // namespace upc::model
