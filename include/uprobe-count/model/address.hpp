#pragma once

#include <compare>
#include <cstdint>

namespace upc::model {

// An address as the linker laid the file out: what symbols, DWARF and objdump use.
struct LinkAddress {
    std::uint64_t value = 0;

    auto operator<=>(const LinkAddress&) const = default;
    LinkAddress operator+(std::uint64_t bytes) const { return {value + bytes}; }
    std::uint64_t operator-(LinkAddress other) const { return value - other.value; }
};

// A position in the file: what uprobe_events uses.
struct FileOffset {
    std::uint64_t value = 0;

    auto operator<=>(const FileOffset&) const = default;
};

struct AddressRange {
    LinkAddress begin;
    LinkAddress end;  // one past the last byte

    auto operator<=>(const AddressRange&) const = default;
    [[nodiscard]] bool contains(LinkAddress address) const {
        return begin <= address && address < end;
    }
    [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

}  // namespace upc::model
