#include "uprobe-count/model/fetch.hpp"

#include <array>
#include <bit>
#include <span>

namespace upc::model {
namespace {

constexpr std::array<std::string_view, 18> register_names = {
    "ax", "dx",  "cx",  "bx",  "si",  "di",  "bp",  "sp", "r8",
    "r9", "r10", "r11", "r12", "r13", "r14", "r15", "ip", "flags"};

}  // namespace

std::string_view name_of(Register reg) {
    return register_names.at(static_cast<std::size_t>(reg));
}

std::optional<Register> register_named(std::string_view name) {
    for (std::size_t i = 0; i < register_names.size(); ++i) {
        const std::string_view known = register_names.at(i);
        const bool with_prefix =
            known[0] != 'r' && name.starts_with('r') && name.substr(1) == known;
        if (name == known || with_prefix) return static_cast<Register>(i);
    }
    return std::nullopt;
}

Fetch Fetch::of(Register reg, std::vector<std::int32_t> offsets) {
    return {.base = Base::reg, .reg = reg, .offsets = std::move(offsets)};
}

std::string kernel_fetch(const Fetch& fetch, LinkAddress probe) {
    if (fetch.base == Fetch::Base::verbatim) return fetch.text;
    std::span<const std::int32_t> offsets = fetch.offsets;
    std::string text;
    if (fetch.base == Fetch::Base::reg) {
        text = fmt::format("%{}", name_of(fetch.reg));
    } else if (offsets.empty()) {
        text = fmt::format("\\{}", static_cast<std::int64_t>(fetch.number));
    } else {
        const std::uint64_t address = fetch.number + offsets.front();
        offsets = offsets.subspan(1);
        // Not the kernel's own @+N, which adds N twice before Linux commit 9a667b7750dd.
        const auto from_probe = static_cast<std::int64_t>(address - probe.value);
        text = fetch.base == Fetch::Base::global ? fmt::format("{:+}(%ip)", from_probe)
                                                 : fmt::format("@{:#x}", address);
    }
    for (const std::int32_t offset : offsets) text = fmt::format("{:+}({})", offset, text);
    return text;
}

std::string kernel_type(const Fetch& fetch) {
    const std::uint32_t size = fetch.size_bytes;
    if (!fetch.type.empty()) return fetch.type;
    if (size <= 8 && std::has_single_bit(size)) return fmt::format("x{}", size * 8);
    return size % 8 == 0 ? fmt::format("x64[{}]", size / 8) : fmt::format("x8[{}]", size);
}

}  // namespace upc::model
