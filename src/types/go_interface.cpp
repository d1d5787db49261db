#include "go_interface.hpp"

#include <fmt/core.h>

namespace upc::types {

model::Value go_interface(model::Value words, const model::InterfaceRecipe& recipe,
                          const Record& record, const BtfReader& symbols) {
    using Kind = model::Value::Kind;
    const std::optional<std::uint64_t> descriptor = record.evaluate(recipe.descriptor);
    if (!descriptor || words.children.empty()) return unavailable(Record::damaged);
    const model::Value& first = words.children.front();
    if (first.kind == Kind::unavailable) return unavailable(first.text);
    if (first.integer == 0)
        return {.kind = Kind::null_string, .text = "nil", .children = std::move(words.children)};
    if (!record.may_be_mapped(*descriptor)) return unavailable("its type is unreadable");
    // The type of a plugin has no symbol here, and nor has one that reflection made.
    const std::string symbol = symbols.symbol_at({*descriptor - record.load_bias});
    return {.kind = Kind::enumerator,
            .integer = 1,
            .text = symbol.starts_with(go_type_prefix)
                        ? symbol.substr(go_type_prefix.size())
                        : fmt::format("the type at {:#x}", *descriptor),
            .children = std::move(words.children)};
}

}  // namespace upc::types
