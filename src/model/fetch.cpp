#include "uprobe-count/model/fetch.hpp"

#include <fmt/format.h>

#include <bit>
#include <tuple>

namespace upc::model {
namespace {

// One read for the length and one for the characters, each about twice as slow as that of a word.
constexpr std::uint32_t loads_per_string = 4;

// The kernel's types are integers and arrays of them.
std::uint32_t element_bytes(std::uint32_t size_bytes) {
    if (size_bytes <= 8 && std::has_single_bit(size_bytes)) return size_bytes;
    return size_bytes % 8 == 0 ? 8 : 1;
}

}  // namespace

Fetch Fetch::of(Register reg, std::vector<std::int32_t> offsets) {
    return {.base = Base::reg, .reg = reg, .offsets = std::move(offsets)};
}

bool Fetch::reads_same_as(const Fetch& other) const {
    const auto tied = [](const Fetch& one) {
        return std::tie(one.base, one.reg, one.number, one.offsets, one.size_bytes, one.text,
                        one.type);
    };
    return tied(*this) == tied(other);
}

std::uint32_t Fetch::load_count() const {
    if (offsets.empty()) return 0;
    // The kernel reads an array one element at a time.
    const std::uint32_t last_step =
        type == "string" ? loads_per_string : size_bytes / element_bytes(size_bytes);
    return offsets.size() - 1 + last_step;
}

std::string kernel_type(const Fetch& fetch) {
    if (!fetch.type.empty()) return fetch.type;
    const std::uint32_t element = element_bytes(fetch.size_bytes);
    if (element == fetch.size_bytes) return fmt::format("x{}", element * 8);
    return fmt::format("x{}[{}]", element * 8, fetch.size_bytes / element);
}

}  // namespace upc::model
