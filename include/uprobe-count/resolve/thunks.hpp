// A virtual method that is called through a pointer to one of its class's later bases is entered by
// a thunk, which moves `this` to the start of the class. An optimiser may copy the method's body
// into the thunk. gcc then describes the copy nowhere, so all that is known of it is in its symbol.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

// What a thunk does to a pointer: it adds a constant, then perhaps a number from the virtual table.
struct Adjustment {
    std::int64_t offset_bytes = 0;
    std::optional<std::int64_t> table_offset_bytes;  // where in the table that number is

    bool operator==(const Adjustment&) const = default;
};

struct Thunk {
    Adjustment of_this;
    Adjustment of_result;       // for a covariant return type
    std::string_view encoding;  // the method's symbol without its leading _Z or any suffix
};

// Nothing for the symbol of anything else.
std::optional<Thunk> read_thunk(std::string_view symbol);

// The method behind a thunk's symbol; null if it has no symbol in this file.
const elf::Symbol* method_behind(const Binary& binary, const elf::Symbol& thunk);

}  // namespace upc::resolve
