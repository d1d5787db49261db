#pragma once

#include <optional>
#include <span>
#include <string>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/model/recipe.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::types {

inline model::Value unavailable(std::string reason) {
    return {.text = std::move(reason)};
}

// What one hit recorded for a recipe: the parts of decoding that need no type.
struct Record {
    static constexpr const char* damaged = "the record does not fit its description";

    std::span<const Bytes> inputs;
    std::uint64_t load_bias = 0;
    std::uint64_t user_space_end = 0;
    std::uint64_t tag_mask = 0;
    bool may_cut_words = false;  // at the end of readable memory

    [[nodiscard]] bool may_be_mapped(std::uint64_t address) const;
    // Nothing for a malformed formula or a division by zero.
    [[nodiscard]] std::optional<std::uint64_t> evaluate(const model::Formula& formula) const;
    // Why what lies behind its pointers was not read, or may not have been, if so.
    [[nodiscard]] std::optional<std::string> broken(const model::Recipe& recipe) const;
    [[nodiscard]] std::string reason_of(const model::Guard& guard) const;
    [[nodiscard]] model::Value text(const model::StringRecipe& text) const;
};

}  // namespace upc::types
