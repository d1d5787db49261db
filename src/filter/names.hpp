#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace upc::filter {

// `.MEMBER`, `->MEMBER` or `[INDEX]`.
struct PathStep {
    std::string_view member;
    std::optional<std::uint64_t> index;

    // Rust calls a tuple's first member __0.
    [[nodiscard]] bool names(std::string_view declared) const {
        return !member.empty() &&
               (declared == member || (declared.starts_with("__") && declared.substr(2) == member));
    }
    // Of an array, by the words that Rust's Vec and slices have for it.
    [[nodiscard]] bool names_length() const { return member == "len" || member == "length"; }
};

// Removes the first step from a path that is not empty. One that makes no sense leads nowhere.
PathStep take_step(std::string_view& path);

}  // namespace upc::filter
