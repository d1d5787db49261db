#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/recipe.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::types {

// Gives each address in a value that has no symbol yet the one that `symbol_at` knows, if any.
void name_pointers(model::Value& value, const auto& symbol_at) {
    using Kind = model::Value::Kind;
    const bool is_address = (value.kind == Kind::pointer || value.kind == Kind::hexadecimal) &&
                            value.integer > 0 && value.integer <= UINT64_MAX;
    if (is_address && value.text.empty())
        value.text = symbol_at(static_cast<std::uint64_t>(value.integer));
    for (model::Value& child : value.children) name_pointers(child, symbol_at);
}

// Makes values from recorded bytes, by the BTF of one binary. BTF, recipes and bytes all come from
// recordings, so none is trusted: what does not fit is an unavailable value.
class Decoder {
public:
    // Empty BTF is fine.
    static Result<std::unique_ptr<Decoder>> create(std::string_view btf,
                                                   const machine::Machine& machine);
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;
    ~Decoder();

    // An input is a field's bytes; for a `string` field, its characters with the final NUL, or
    // nothing after a fault. `load_bias` is the site's address in the process less its link
    // address.
    [[nodiscard]] model::Value decode(const model::Recipe& recipe, std::span<const Bytes> inputs,
                                      std::uint64_t load_bias) const;

    // What a filter may assume about the recipe's values.
    [[nodiscard]] model::ValueShape shape_of(const model::Recipe& recipe) const;
    // Null if it is not known.
    [[nodiscard]] const model::Type* type_of(const model::Recipe& recipe) const;

private:
    Decoder();
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::types
